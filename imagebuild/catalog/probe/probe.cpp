// Reports the environment, the RCCL that loaded and each GPU, and verifies an all-reduce over all.
//
//   rccl-probe [--expect LIBRARY] [--no-gpu]
#include <dlfcn.h>
#include <hip/hip_runtime.h>
#include <rccl/rccl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <regex>
#include <string>
#include <vector>

namespace {

constexpr size_t kCount = 1 << 20;

[[noreturn]] void fail(const std::string &why)
{
    std::fflush(stdout);
    std::fprintf(stderr, "error: %s\n", why.c_str());
    std::exit(1);
}

void require(hipError_t status, const char *what)
{
    if (status != hipSuccess)
        fail(std::string(what) + ": " + hipGetErrorString(status));
}

void require(ncclResult_t status, const char *what)
{
    if (status != ncclSuccess)
        fail(std::string(what) + ": " + ncclGetErrorString(status));
}

void report_environment()
{
    const std::regex relevant("^(NCCL_|RCCL_|HSA_|HIP_|ROCR_|ROCM_|LD_)");
    const std::regex secret("^[^=]*(TOKEN|SECRET|PASS|KEY|AUTH|CREDENTIAL)");
    for (char **variable = environ; *variable; variable++)
        if (std::regex_search(*variable, relevant) && !std::regex_search(*variable, secret))
            std::printf("%s\n", *variable);
}

std::string describe_rccl(const char *expected)
{
    int code = 0;
    require(ncclGetVersion(&code), "ncclGetVersion");
    Dl_info library;
    if (!dladdr(dlsym(RTLD_NEXT, "ncclGetVersion"), &library))
        fail("cannot tell which librccl loaded");
    std::error_code unreadable;
    if (expected && !std::filesystem::equivalent(library.dli_fname, expected, unreadable))
        fail(std::string(library.dli_fname) + " loaded, and not " + expected);
    return "RCCL " + std::to_string(code / 10000) + "." + std::to_string(code / 100 % 100) + "." +
           std::to_string(code % 100) + " from " + library.dli_fname;
}

// Small whole numbers, whose sums a float holds exactly.
__host__ __device__ float contribution(int rank, size_t at) { return (rank + 1) * (at % 251 + 1); }

__global__ void fill(float *buffer, int rank)
{
    size_t at = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    buffer[at] = contribution(rank, at);
}

float *allocate_on(int gpu)
{
    hipDeviceProp_t properties;
    require(hipGetDeviceProperties(&properties, gpu), "hipGetDeviceProperties");
    std::printf("GPU %d: %s, %s, PCI %04x:%02x:%02x, %zu GiB\n", gpu, properties.name,
                properties.gcnArchName, properties.pciDomainID, properties.pciBusID,
                properties.pciDeviceID, properties.totalGlobalMem >> 30);
    float *buffer;
    require(hipSetDevice(gpu), "hipSetDevice");
    require(hipMalloc(&buffer, kCount * sizeof(float)), "hipMalloc");
    fill<<<kCount / 256, 256>>>(buffer, gpu);
    require(hipGetLastError(), "launching a kernel");
    require(hipDeviceSynchronize(), "running a kernel");
    return buffer;
}

void verify_all_reduce(int gpus)
{
    std::vector<float *> buffers;
    for (int gpu = 0; gpu < gpus; gpu++)
        buffers.push_back(allocate_on(gpu));

    std::vector<ncclComm_t> comms(gpus);
    require(ncclCommInitAll(comms.data(), gpus, nullptr), "ncclCommInitAll");
    require(ncclGroupStart(), "ncclGroupStart");
    for (int gpu = 0; gpu < gpus; gpu++)
        require(ncclAllReduce(buffers[gpu], buffers[gpu], kCount, ncclFloat, ncclSum, comms[gpu], nullptr),
                "ncclAllReduce");
    require(ncclGroupEnd(), "ncclGroupEnd");

    std::vector<float> sums(kCount);
    for (int gpu = 0; gpu < gpus; gpu++) {
        require(hipSetDevice(gpu), "hipSetDevice");
        require(hipMemcpy(sums.data(), buffers[gpu], kCount * sizeof(float), hipMemcpyDeviceToHost),
                "hipMemcpy");
        for (size_t at = 0; at < kCount; at++)
            if (sums[at] != contribution(0, at) * (gpus * (gpus + 1) / 2))
                fail("GPU " + std::to_string(gpu) + " has a wrong sum at " + std::to_string(at));
    }
    for (ncclComm_t comm : comms)
        require(ncclCommDestroy(comm), "ncclCommDestroy");
}

} // namespace

int main(int argc, char **argv)
{
    const char *expected = nullptr;
    bool use_gpus = true;
    for (int i = 1; i < argc; i++) {
        if (argv[i] == std::string("--no-gpu"))
            use_gpus = false;
        else if (argv[i] == std::string("--expect") && i + 1 < argc)
            expected = argv[++i];
        else
            fail("usage: rccl-probe [--expect LIBRARY] [--no-gpu]");
    }

    report_environment();
    std::printf("%s\n", describe_rccl(expected).c_str());
    if (!use_gpus)
        return 0;

    int gpus = 0;
    require(hipGetDeviceCount(&gpus), "looking for GPUs");
    if (gpus == 0)
        fail("HIP sees no GPU");
    verify_all_reduce(gpus);
    std::printf("all-reduce verified on %d GPU%s\n", gpus, gpus == 1 ? ": nothing was communicated" : "s");
}
