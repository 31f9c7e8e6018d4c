"""Frozen types that the other layers pass around."""
