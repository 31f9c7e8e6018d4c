"""Fetching what a stack needs: the sources of its components, apt keys and Python packages."""
