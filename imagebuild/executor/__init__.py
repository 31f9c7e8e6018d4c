"""Planning steps, and running them on the engine."""
