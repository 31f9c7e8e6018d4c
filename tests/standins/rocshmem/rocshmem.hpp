int rocshmem_my_pe(void);
