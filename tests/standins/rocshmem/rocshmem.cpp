const char rocshmem_code[] = GPU_CODE;
int rocshmem_my_pe(void) { return 0; }
