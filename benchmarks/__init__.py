"""imagebuild beside the Dockerfiles that people write. benchmarks/README.md has the method."""
