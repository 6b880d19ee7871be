"""What torch asks the driver without going through its dispatcher."""

import atexit
import ctypes
import weakref
from pathlib import Path
from types import SimpleNamespace

import torch

from pretend_gpu.memory import DEVICE, card, device_storage, host_storage

_HostGenerator = torch.Generator
_device_generators = weakref.WeakValueDictionary()
_alive_for_c = []


def is_device_generator(generator):
    """A kernel gets a new Python object for the same C++ generator."""
    return generator._cdata in _device_generators


class _GeneratorType(type(_HostGenerator)):
    def __instancecheck__(cls, instance):
        return isinstance(instance, _HostGenerator)


class _Generator(_HostGenerator, metaclass=_GeneratorType):
    """On the card it draws the CPU's numbers."""

    device = DEVICE

    def __new__(cls, device="cpu"):
        if torch.device(device).type == "cpu":
            return _HostGenerator()
        generator = super().__new__(cls)
        _device_generators[generator._cdata] = generator
        return generator


def install():
    torch._C._ensureCUDADeviceGuardSet()
    _report_a_primary_context()
    properties = SimpleNamespace(name="pretend", major=8, minor=9, total_memory=card.capacity)
    answers = {
        **dict.fromkeys(("is_available", "is_bf16_supported"), True),
        **dict.fromkeys(("current_device", "_exchange_device", "_maybe_exchange_device"), 0),
        **dict.fromkeys(("empty_cache", "manual_seed", "manual_seed_all", "set_device"), None),
        "synchronize": None,
        "device_count": 1,
        "get_device_name": properties.name,
        "get_device_properties": properties,
        "is_current_stream_capturing": False,
    }
    for name, answer in answers.items():
        setattr(torch.cuda, name, _always(answer))
    torch.cuda._initialized = True
    torch._C._cuda_getDevice = _always(0)  # For modules that have imported `current_device`.
    torch.cuda.default_generators = (_Generator(DEVICE),)
    torch.cuda.mem_get_info = lambda *_: (card.capacity - card.used, card.capacity)
    torch.accelerator.current_stream = _always(SimpleNamespace(is_capturing=_always(False)))
    torch.Generator = _Generator
    torch.Tensor.pin_memory = lambda tensor, *_: tensor.clone()
    _copy_storages_on_the_host()


def _always(answer):
    return lambda *_, **__: answer


def _copy_storages_on_the_host():
    """deepcopy and torch.load make storages without making tensors."""
    clone = torch.UntypedStorage.clone

    def clone_anywhere(storage):
        return device_storage(clone(host_storage(storage))) if storage.is_cuda else clone(storage)

    def restore(storage, location):
        return device_storage(storage) if location.startswith("cuda") else None

    torch.UntypedStorage.clone = clone_anywhere
    torch.serialization.register_package(0, _always(None), restore)


def _report_a_primary_context():
    """Autograd calls the C++ method `CUDAHooks::hasPrimaryContext`, which would load the driver.

    The hooks object is given a copy of its virtual table in which that method says yes. If a new
    torch crashes here, count the slot again in ATen/detail/AcceleratorHooksInterface.h.
    """
    slot, prefix, length, word = 4, 2, 96, ctypes.sizeof(ctypes.c_void_p)
    library = ctypes.CDLL(str(Path(torch.__file__).with_name("lib") / "libtorch_cpu.so"))
    get_hooks = library._ZN2at6detail12getCUDAHooksEv
    get_hooks.restype = ctypes.c_void_p
    table_pointer = ctypes.c_void_p.from_address(get_hooks())
    table_type = ctypes.c_void_p * length
    table = table_type.from_buffer_copy(
        table_type.from_address(table_pointer.value - prefix * word)
    )
    yes = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p, ctypes.c_int8)(_always(True))
    table[prefix + slot] = ctypes.cast(yes, ctypes.c_void_p)
    atexit.register(setattr, table_pointer, "value", table_pointer.value)
    table_pointer.value = ctypes.addressof(table) + prefix * word
    _alive_for_c.append((table, yes))
