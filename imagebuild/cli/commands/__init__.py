"""Each command's arguments, help text and printing. The work is in `imagebuild.commands`.

A command imports its work inside its function, so that the others start quickly.
"""
