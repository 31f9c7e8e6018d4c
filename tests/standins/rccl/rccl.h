int ncclGetVersion(int *version);
