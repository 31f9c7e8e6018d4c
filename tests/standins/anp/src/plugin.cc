#include <boost/version.hpp>
#include <infiniband/ionic_dv.h>
#include <infiniband/verbs.h>
#include "socket.h"

const char ncclNetPlugin_v10[] = "RCCL-ANP" GPU_CODE;

const char *anpNetInit(void)
{
#ifdef FIVE_ARGUMENTS
    ncclFindInterfaces(0, 0, 0, 0, 0);
#else
    ncclFindInterfaces(0, 0, 0, 0);
#endif
    return ionic_dv_version();
}
