"""Reading and judging the output of rccl-tests and nccl-tests."""
