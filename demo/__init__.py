"""What `make demo` needs before imagebuild runs: a ROCm base and source archives, all Debian's."""
