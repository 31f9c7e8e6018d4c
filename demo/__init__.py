"""A ROCm base and sources for `make demo`, and the Debian image that tests start from too."""
