"""How the numerical libraries' threads wait for one another. They read this as they are loaded."""

import os

_OPENMPS_OWN = {"OMP_WAIT_POLICY", "GOMP_SPINCOUNT", "KMP_BLOCKTIME"}


def wait_without_spinning() -> None:
    """Beside a busy process, a spinning thread takes the core from the one that it waits for."""
    if _OPENMPS_OWN.isdisjoint(os.environ):
        os.environ["OMP_WAIT_POLICY"] = "PASSIVE"
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")  # 2¹⁶ cycles, in place of 2²⁸
