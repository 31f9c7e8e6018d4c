"""imagebuild beside the Dockerfiles that people write. docs/benchmark.md has the method."""
