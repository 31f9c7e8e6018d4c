/* Two ranks, joined by two named pipes. */
#include "mpi.h"
#include <stdio.h>
#include <stdlib.h>

static int me;
static FILE *to[2];

int MPI_Init(int *argc, char ***argv)
{
    me = getenv("RANK") ? atoi(getenv("RANK")) : 0;
    to[0] = fopen("to0", me ? "w" : "r");
    to[1] = fopen("to1", me ? "r" : "w");
    return 0;
}

int MPI_Finalize(void) { return 0; }
int MPI_Abort(int comm, int status) { exit(status); }
int MPI_Comm_rank(int comm, int *rank) { *rank = me; return 0; }
int MPI_Comm_size(int comm, int *size) { *size = 2; return 0; }

int MPI_Sendrecv(void *out, int count, int type, int peer, int tag, void *in, int a, int b, int c, int d, int e, int f)
{
    for (int sender = 0; sender < 2; sender++)
        if (sender == me)
            fwrite(out, type, count, to[peer]), fflush(to[peer]);
        else
            fread(in, type, count, to[me]);
    return 0;
}

int MPI_Allreduce(void *out, void *in, int count, int type, int op, int comm)
{
    MPI_Sendrecv(out, count, type, 1 - me, 0, in, 0, 0, 0, 0, 0, 0);
    *(int *)in += *(int *)out;
    return 0;
}
