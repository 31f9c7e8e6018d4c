"""Python packages: choosing their files on an index, and keeping those in the store."""
