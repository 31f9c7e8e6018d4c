"""Finding and reading a project's recipes and catalogue entries."""
