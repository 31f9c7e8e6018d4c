"""The kinds of source, and the tools that they are fetched, verified and unpacked with."""
