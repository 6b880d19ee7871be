"""Replaces every CUDA kernel by one that applies CUDA's rules and then runs the CPU's."""

from functools import cache

import torch

from pretend_gpu.cuda_only import SUBSTITUTES
from pretend_gpu.memory import HOST, card, device_storage, device_view, host_view, map_nested
from pretend_gpu.runtime import is_device_generator

aten = torch.ops.aten
_library = torch.library.Library("aten", "IMPL")
_vision_library = torch.library.Library("torchvision", "IMPL")

_OF_TORCHVISION = ("nms", "roi_align", "_roi_align_backward")
_INDEXING = ("index", "index_put_", "_index_put_impl_")
_WITH_HOST_SCALARS = (*_INDEXING, "fill_", "index_fill_", "masked_fill_", "where")
_MATRIX_PRODUCTS = ("addmm", "addmv", "baddbmm", "bmm", "dot", "mm", "mv")
# The host needs a value, or the size of the result, before it can go on.
_BLOCKING = (
    *("_linalg_eigh", "_linalg_svd", "_local_scalar_dense", "_unique", "_unique2", "bincount"),
    *("equal", "masked_select", "nonzero", "repeat_interleave", "unique_consecutive", "unique_dim"),
)
# These are generic kernels that would call the driver, and these need no device.
_NOT_LISTED_FOR_CUDA = ("aten::convolution", "aten::convolution_backward", "aten::copy_")
_LEFT_ALONE = ("is_set_to", "record_stream", "set_")


def install():
    import torchvision  # noqa: F401 (it registers its operators)

    listed = torch._C._dispatch_get_registrations_for_dispatch_key("CUDA")
    for qualified in {*listed, *_NOT_LISTED_FOR_CUDA}:
        if not qualified.startswith("aten::"):
            continue
        name, _, overload = qualified.removeprefix("aten::").partition(".")
        operator = getattr(getattr(aten, name), overload or "default")
        if name not in _LEFT_ALONE and not operator.is_view:
            _library.impl(operator, _kernel(name, operator), "CUDA")
    for name in _OF_TORCHVISION:
        operator = getattr(torch.ops.torchvision, name).default
        _vision_library.impl(operator, _kernel(name, operator), "CUDA")


class _Call:
    """Moves one call's arguments to the host and its results back, and keeps track of both."""

    def __init__(self):
        self.arguments = []
        """Each tensor, with its view on the host."""

    def to_host(self, value):
        if isinstance(value, torch.device):
            return HOST
        if not isinstance(value, torch.Tensor):
            return value
        self.arguments.append((value, host_view(value) if value.is_cuda else value))
        return self.arguments[-1][1]

    def to_device(self, value):
        if not isinstance(value, torch.Tensor):
            return value
        for given, view in self.arguments:
            if value is view:
                return given
        return device_view(value)

    def follow_resizing(self):
        for given, view in self.arguments:
            if (given.shape, given.stride()) != (view.shape, view.stride()):
                storage = device_storage(view.untyped_storage())
                given.set_(storage, view.storage_offset(), view.shape, view.stride())


def _kernel(name, operator):
    run_on_host, mutates = SUBSTITUTES.get(name, operator), operator._schema.is_mutable

    def kernel(*args, **kwargs):
        call = _Call()
        with torch._C._AutoDispatchBelowAutograd():
            host_args = map_nested(call.to_host, args)
            host_kwargs = {key: map_nested(call.to_host, value) for key, value in kwargs.items()}
            on_host = [given for given, _ in call.arguments if not given.is_cuda]
            card.operations[name] += 1
            card.waits[name] += _blocks(name, args, on_host)
            _check_devices(name, args, on_host, mutates)
            _check_types(name, args, kwargs)
            result = run_on_host(*host_args, **host_kwargs)
            if mutates:
                call.follow_resizing()
            return map_nested(call.to_device, result)

    return kernel


def _indices(name, args):
    return [index for index in args[1] if index is not None] if name in _INDEXING else []


def _blocks(name, args, on_host):
    if name == "copy_":
        return bool(on_host) and not any(args[2:])
    indices = _indices(name, args)
    return name in _BLOCKING or any(i.dtype == torch.bool or not i.is_cuda for i in indices)


def _check_devices(name, args, on_host, mutates):
    for tensor in on_host if name != "copy_" else ():
        is_written = mutates and tensor is args[0]
        is_scalar = tensor.ndim == 0 and _takes_host_scalars(name) and not is_written
        if not is_scalar and not any(tensor is index for index in _indices(name, args)):
            raise RuntimeError(f"Expected all tensors to be on the same device, in {name}")


@cache
def _takes_host_scalars(name):
    if name in _WITH_HOST_SCALARS or name.startswith("_foreach"):
        return True
    packet = getattr(aten, name.removesuffix("_"), None)
    overloads = [getattr(packet, each) for each in packet.overloads()] if packet else []
    return any(torch.Tag.pointwise in overload.tags for overload in overloads)


def _check_types(name, args, kwargs):
    if (generator := kwargs.get("generator")) is not None and not is_device_generator(generator):
        raise RuntimeError(f"{name} on the GPU was given the CPU's generator")
    if name in _MATRIX_PRODUCTS and not args[0].is_floating_point():
        raise RuntimeError(f"CUDA has no {name} for {args[0].dtype}")
    if lists := {"_fused_adam_": args[:4], "_fused_sgd_": args[:3]}.get(name):
        for tensors in zip(*filter(None, lists), strict=True):
            if len(set(map(_layout, tensors))) > 1:
                raise RuntimeError(f"{name} needs one dtype and layout for weights and their state")


def _layout(tensor):
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    return tensor.dtype, tuple(step for size, step in steps if size > 1)
