"""One module for each command. `table.py` lists them.

A module has the command's request, which declares its options, and the function that runs it. The
command line and the Python API are both built from those two.
"""
