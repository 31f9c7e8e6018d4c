static int unused; /* a warning, which is an error by default */

int nixl_plugin_init(void) { return 0; }
