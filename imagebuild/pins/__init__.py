"""Resolving names that can move to pins, and storing them in locks."""
