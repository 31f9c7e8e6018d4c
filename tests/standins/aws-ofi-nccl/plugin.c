static int unused; /* a warning, which is an error in a git tree */

int fi_version(void);
int (*ncclNetPlugin_v9)(void) = fi_version;
int (*ncclNetPlugin_v10)(void) = fi_version;
