"""The stages of one build, from loading a recipe to releasing it, which the commands share."""
