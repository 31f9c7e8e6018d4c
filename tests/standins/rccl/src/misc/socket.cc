#include "socket.h"
int ncclFindInterfaces(INTERFACE_ARGUMENTS) { return 0; }
