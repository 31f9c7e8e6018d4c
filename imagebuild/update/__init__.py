"""Changing recipes and comparing them: `bump`, `outdated`, `diff` and `render`."""
