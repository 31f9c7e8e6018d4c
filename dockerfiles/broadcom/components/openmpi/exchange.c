/* Two ranks send each other 1 MB, and each verifies every byte that it received. */
#include <mpi.h>
#include <stdio.h>

enum { SIZE = 1 << 20 };

static unsigned char sent[SIZE], received[SIZE];

/* Differs by rank, and does not repeat with any period that a transport would cut it at. */
static unsigned char byte_of(int rank, unsigned at)
{
    return (unsigned char)((at * 2654435761u >> 24) + rank + 1);
}

int main(int argc, char **argv)
{
    int rank, ranks, wrong = 0, all_wrong = 0;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ranks != 2) {
        fprintf(stderr, "error: expected 2 ranks, and there are %d\n", ranks);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }

    int peer = 1 - rank;
    for (unsigned at = 0; at < SIZE; at++)
        sent[at] = byte_of(rank, at);
    MPI_Sendrecv(sent, SIZE, MPI_BYTE, peer, 0, received, SIZE, MPI_BYTE, peer, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    for (unsigned at = 0; at < SIZE; at++)
        wrong += received[at] != byte_of(peer, at);
    MPI_Allreduce(&wrong, &all_wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);

    if (rank == 0 && all_wrong)
        fprintf(stderr, "error: %d bytes arrived wrong\n", all_wrong);
    else if (rank == 0)
        printf("2 ranks exchanged and verified %d bytes\n", SIZE);
    MPI_Finalize();
    return all_wrong != 0;
}
