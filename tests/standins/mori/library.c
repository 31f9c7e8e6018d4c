void *pci_alloc(void);
void *mori_topology(void) { return pci_alloc(); }
