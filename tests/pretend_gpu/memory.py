"""The card's memory and counters, and the two views of one buffer: the card's and the host's."""

import os
import weakref
from collections import Counter
from dataclasses import dataclass, field

import torch

from pretend_gpu import CAPACITY

DEVICE, HOST = torch.device("cuda", 0), torch.device("cpu")


@dataclass
class Card:
    capacity: int
    used: int = 0
    operations: Counter = field(default_factory=Counter)
    waits: Counter = field(default_factory=Counter)
    """By operation, how often the host would have blocked until the card was done."""

    def allocate(self, size):
        if size > self.capacity - self.used:
            raise torch.OutOfMemoryError(f"CUDA out of memory. Tried to allocate {size} bytes.")
        self.used += size

    def free(self, size):
        self.used -= size


card = Card(int(os.environ.get(CAPACITY, 2**34)))


def _alias(storage, device):
    address, size = storage.data_ptr(), storage.nbytes()
    return torch._C._construct_storage_from_data_pointer(address, device, size)


def device_storage(buffer):
    card.allocate(buffer.nbytes())
    storage = _alias(buffer, DEVICE)
    storage.buffer = buffer  # An alias does not own its bytes.
    weakref.finalize(storage, card.free, buffer.nbytes())
    return storage


def host_storage(storage):
    return storage.buffer if hasattr(storage, "buffer") else _alias(storage, HOST)


def device_view(tensor):
    storage = device_storage(tensor.untyped_storage())
    description = {
        "device": DEVICE,
        "dtype": tensor.dtype,
        "size": tensor.shape,
        "stride": tensor.stride(),
        "storage_offset": tensor.storage_offset(),
        "data_ptr": storage.data_ptr(),
        "nbytes": storage.nbytes(),
    }
    return torch._C._construct_CUDA_Tensor_From_Storage_And_Metadata(description, storage)


def host_view(tensor):
    geometry = (tensor.storage_offset(), tensor.shape, tensor.stride())
    return torch.empty(0, dtype=tensor.dtype).set_(
        host_storage(tensor.untyped_storage()), *geometry
    )


def map_nested(function, value):
    if isinstance(value, list | tuple) and not isinstance(value, torch.Size):
        return type(value)(map_nested(function, item) for item in value)
    return function(value)
