"""The only reader and editor of recipes, the catalogue and locks."""
