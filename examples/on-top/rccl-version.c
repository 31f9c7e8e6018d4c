#include <stdio.h>

int ncclGetVersion(int *version);

int main(void)
{
    int version, status = ncclGetVersion(&version);
    printf("RCCL %d\n", version);
    return status;
}
