"""Counts this process's units of work, so that a slow trial can be told from one that hangs."""

_count = 0


def beat() -> None:
    """Call it in any loop of a trial that can take long. It costs one addition."""
    global _count
    _count += 1


def beats() -> int:
    return _count
