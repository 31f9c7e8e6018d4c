"""Times and sizes, as people read them."""


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes else f"{seconds:.1f}s"


def size_text(size: int) -> str:
    """In powers of 1024, as rccl-tests takes them."""
    for unit, power in (("G", 30), ("M", 20), ("K", 10)):
        if size >= 1 << power:
            return f"{size / (1 << power):.4g}{unit}"
    return str(size)


def short(pin: str) -> str:
    return pin.removeprefix("sha256:")[:12]
