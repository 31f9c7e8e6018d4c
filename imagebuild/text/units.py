"""Formatting times, sizes and digests for people to read."""


def duration(seconds: float) -> str:
    """Format a time, as in 4.2s or 3m07s."""
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes else f"{seconds:.1f}s"


def size_text(size: int) -> str:
    """Format a size in powers of 1024, as rccl-tests does: 512, 8K, 16G."""
    for unit, power in (("G", 30), ("M", 20), ("K", 10)):
        if size >= 1 << power:
            return f"{size / (1 << power):.4g}{unit}"
    return str(size)


def short(pin: str) -> str:
    """Return the first 12 digits of a digest or a commit id."""
    return pin.removeprefix("sha256:")[:12]
