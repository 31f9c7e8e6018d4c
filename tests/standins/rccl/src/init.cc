const char rcclGitHash[] = STAMP, gpuCode[] = GPU_CODE;
int ncclGetVersion(int *version) { *version = 22707; return 0; }
