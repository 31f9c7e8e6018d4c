"""Running checks in an image, and judging their output."""
