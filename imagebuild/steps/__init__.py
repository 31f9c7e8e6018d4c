"""Deriving steps, keys and Dockerfiles from a stack. Nothing here does any I/O."""
