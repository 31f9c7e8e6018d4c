"""One module for each builder, and `choice.py`, which says which of them builds a step."""
