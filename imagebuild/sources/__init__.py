"""Fetching, verifying and unpacking sources."""
