/* Prints what rccl-tests would. $STANDIN names a way to go wrong, and $STANDIN_NET the network. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <rccl/rccl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef MPI_SUPPORT
#include <mpi.h>
#endif

const char gpuCode[] = GPU_CODE;

static const char *setting(const char *name, const char *otherwise) { return getenv(name) ?: otherwise; }
static int goes(const char *wrong) { return !strcmp(setting("STANDIN", ""), wrong); }

static long size_of(const char *text)
{
    char *unit;
    long number = strtol(text, &unit, 10);
    return number << (*unit == 'K' ? 10 : *unit == 'M' ? 20 : *unit == 'G' ? 30 : 0);
}

int main(int argc, char **argv)
{
    long least = 32 << 20, most = 32 << 20;
    int gpus = 1, validation = 1, version, flag;
    setbuf(stdout, NULL);
    while ((flag = getopt(argc, argv, goes("unknown-flag") ? ":" : ":b:e:f:g:n:w:c:")) != -1) {
        if (flag == '?')
            return printf("invalid option '%c'\nUSAGE: all_reduce_perf\n", optopt), 0;
        least = flag == 'b' ? size_of(optarg) : least;
        most = flag == 'e' ? size_of(optarg) : most;
        gpus = flag == 'g' ? atoi(optarg) : gpus;
        validation = flag == 'c' ? atoi(optarg) && !goes("unvalidated") : validation;
    }
#ifdef MPI_SUPPORT
    MPI_Finalize();
#endif

    char host[64];
    gethostname(host, sizeof host);
    int process = atoi(setting("SLURM_PROCID", "0")), processes = atoi(setting("SLURM_NTASKS", "1"));
    if (processes > 1)
        gpus = 1; /* the cluster's nodes have no devices to count */
    else if (access("/dev/kfd", R_OK | W_OK))
        return printf("%s: Test CUDA failure common.cu:1 'no ROCm-capable device is detected'\n", host), 2;

    const char *network = setting("STANDIN_NET", getenv("NCCL_NET_PLUGIN") ? "RCCL-ANP" : "ROCM-IB");
    if (!strcmp(setting("NCCL_DEBUG", ""), "INFO"))
        for (int gpu = 0; gpu < gpus; gpu++)
            printf("%s:7:7 [%d] NCCL INFO Using network %s\n", host, gpu,
                   process && goes("one-rank-on-tcp") ? "Socket" : network);
    if (process)
        return 0;

    printf("# Collective test starting: %s\n", basename(argv[0]));
    printf("# nThread 1 nGpus %d minBytes %ld maxBytes %ld step: 2(factor) warmup iters: 5 iters: 20 "
           "agg iters: 1 validation: %d graph: 0\n#\n# Using devices\n", gpus, least, most, validation);
    for (int rank = 0; rank < gpus * processes; rank++)
        printf("#  Rank %2d Group  0 Pid 7 on node%d device %2d [0000:05:00] Stand-in\n", rank,
               rank / gpus + 1, rank % gpus);
    Dl_info library;
    ncclGetVersion(&version);
    dladdr(dlsym(RTLD_NEXT, "ncclGetVersion"), &library);
    printf("RCCL version : 2.%d.%d-HEAD:0000000\nLibrccl path : %s\n", version / 100 % 100, version % 100,
           goes("other-rccl") ? "/mnt/site/librccl.so.1" : library.dli_fname);
    printf("#%60s%30s\n#       size         count      type   redop    root     time   algbw   busbw #wrong"
           "     time   algbw   busbw #wrong\n", "out-of-place", "in-place");

    double sum = 0, cells = 0, ranks = gpus * processes;
    for (long size = least; size <= most; size *= 2) {
        printf("%12ld  %12ld     float     sum      -1", size, size / 4);
        if (size == 1 << 20 && goes("hang"))
            pause();
        if (size == 1 << 20 && goes("crash"))
            *(volatile int *)0 = 0;
        for (int placement = 0; placement < 2; placement++, cells++) {
            double time = 20 + size / 220e3, algbw = size / time / 1e3;
            double busbw = goes("nan") ? 0.0 / 0.0 : algbw * 2 * (ranks - 1) / ranks;
            const char *wrong = !validation ? "N/A" : size == 1 << 20 && goes("wrong") ? "96" : "0";
            printf("  %7.2f  %6.2f  %6.2f  %5s", time, algbw, busbw, wrong);
            sum += busbw;
        }
        printf("\n");
    }
    printf("# Out of bounds values : 0 OK\n# Avg bus bandwidth    : %g \n#\n", sum / cells);
}
