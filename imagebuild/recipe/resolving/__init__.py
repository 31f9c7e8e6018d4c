"""Merging the layers of a recipe, and resolving them to stacks."""
