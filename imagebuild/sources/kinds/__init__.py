"""One module for each kind of source. `recipe/source.py` lists them."""
