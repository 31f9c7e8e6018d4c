"""Judging rccl-tests by its output, since it exits 0 on much that is no success."""
