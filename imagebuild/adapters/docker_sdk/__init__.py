"""The Docker engine, through its SDK's low-level streams: the high-level calls swallow errors."""
