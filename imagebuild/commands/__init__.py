"""One function for each command, with the rules for its options.

The command line (`cli`) and the Python API (`api`) both call these functions. Each takes its
options as typed, reports progress through `emit`, prints nothing, and returns its answer as data.
A failure that leaves no answer is raised. Any other is the answer's `error`.
"""
