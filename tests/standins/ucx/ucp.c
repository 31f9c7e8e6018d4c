#include <stdio.h>

#ifdef PROGRAM
const char *ucp_get_version_string(void);
int main(void) { printf("# Library version: %s\n", ucp_get_version_string()); }
#else
const char *ucp_get_version_string(void) { return "@VERSION@"; }
#endif
