"""Finding the change between two recipes, and then the commit, that makes a check fail."""
