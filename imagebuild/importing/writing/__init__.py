"""Writing the recipe, and carrying over the actions that were not recognised."""
