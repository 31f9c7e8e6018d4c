"""Resolving tags, branches and URLs to pins, and storing the pins in locks."""
