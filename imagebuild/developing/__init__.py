"""`dev`: compiling a component's edits in a kept build tree, for the recipe's image to run."""
