"""Line numbers, as people write them."""

from collections.abc import Iterable


def described(lines: Iterable[int]) -> str:
    """Return text such as `line 4` or `lines 4-7, 12`."""
    spans: list[list[int]] = []
    for line in sorted(set(lines)):
        if spans and spans[-1][1] == line - 1:
            spans[-1][1] = line
        else:
            spans.append([line, line])
    texts = [f"{first}-{last}" if last > first else str(first) for first, last in spans]
    return (
        f"line {texts[0]}"
        if len(spans) == 1 and "-" not in texts[0]
        else f"lines {', '.join(texts)}"
    )
