"""The command line: parses arguments, wires the adapters in, and is alone in printing."""
