enum { MPI_COMM_WORLD, MPI_SUM, MPI_STATUS_IGNORE, MPI_BYTE = 1, MPI_INT = sizeof(int) };
int MPI_Init(int *argc, char ***argv);
int MPI_Finalize(void);
int MPI_Abort(int comm, int status);
int MPI_Comm_rank(int comm, int *rank);
int MPI_Comm_size(int comm, int *size);
int MPI_Sendrecv(void *out, int count, int type, int to, int tag, void *in, int, int, int, int, int, int);
int MPI_Allreduce(void *out, void *in, int count, int type, int op, int comm);
