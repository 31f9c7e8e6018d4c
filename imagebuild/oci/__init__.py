"""Image references, registries and signing."""
