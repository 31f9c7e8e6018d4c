"""Recipes: from YAML files to a resolved `Stack`."""
