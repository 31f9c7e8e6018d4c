"""Finding mistakes in a recipe that its schema cannot."""
