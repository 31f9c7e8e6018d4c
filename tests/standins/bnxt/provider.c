#include <infiniband/verbs.h>

/* A provider needs this private function, whose name changes with libibverbs' interface. */
void verbs_register_driver_34(const void *operations);
void (*const bnxt_re_register)(const void *) = verbs_register_driver_34;
