"""The first files of a project: a recipe, and the pipelines of its CI."""
