"""The bases and sources of `make demo` and `make demo-full`. Tests start from its Debian too."""
