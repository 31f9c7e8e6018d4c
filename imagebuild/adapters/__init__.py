"""The ports, on a real engine, registry, network and disk."""
