#include <stdio.h>

int main(void) { printf("# UCC version=%s\n", "@VERSION@"); }
