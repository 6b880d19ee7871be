"""Spares training on a CPU the cost of getting its memory anew in every step."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # glibc's numbers for them


def keep_freed_memory() -> None:
    """Stop glibc from returning large blocks to the kernel, which must then fault them in again.

    This holds for the whole process, so it is only for those that consweep starts.
    """
    if platform.libc_ver()[0] == "glibc":
        library = ctypes.CDLL(None)
        library.mallopt(_MMAP_THRESHOLD, 2**25)
        library.mallopt(_TRIM_THRESHOLD, 2**29)
