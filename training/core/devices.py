"""Which device to use, and why a GPU cannot be."""

import warnings

import torch


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def gpu_trouble() -> str | None:
    """Why torch cannot run a kernel on this process's GPU, such as a CPU build or an old driver."""
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ones(1, device="cuda").sum().item()
    except Exception as error:
        if not is_out_of_memory(error):
            cause = str(error).strip().splitlines()[0].rstrip(".")
            return f"torch {torch.__version__} says: {cause}"
    return None


def is_out_of_memory(error: BaseException) -> bool:
    """Only torch's CUDA allocator has a class for it. cuBLAS and the CPU's raise RuntimeError."""
    signs = ("out of memory", "can't allocate memory", "_ALLOC_FAILED")
    is_said = isinstance(error, RuntimeError) and any(sign in str(error) for sign in signs)
    return is_said or isinstance(error, torch.OutOfMemoryError | MemoryError)
