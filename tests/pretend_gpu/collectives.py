"""Several pretend GPUs: Gloo moves the bytes, and what NCCL would refuse is refused."""

import torch
import torch.distributed as dist

from pretend_gpu.memory import host_view, map_nested


def _for_gloo(value):
    if not isinstance(value, torch.Tensor):
        return value
    if not value.is_cuda or not torch.ops.aten.is_non_overlapping_and_dense(value):
        raise RuntimeError("NCCL takes only dense tensors that are on the GPU")
    return host_view(value)


def _through_gloo(collective):
    return lambda *args, **kwargs: collective(*map_nested(_for_gloo, args), **kwargs)


class _DataParallel(torch.nn.Module):
    """DDP's reducer records CUDA events, so this averages each gradient as it is ready."""

    def __init__(self, module, **_):
        super().__init__()
        self.module = module
        for parameter in filter(lambda each: each.requires_grad, module.parameters()):
            parameter.register_post_accumulate_grad_hook(_average_gradient)

    def forward(self, *inputs):
        return self.module(*inputs)


def _average_gradient(parameter):
    dist.all_reduce(parameter.grad)
    parameter.grad /= dist.get_world_size()


def install():
    for name in ("all_gather", "all_reduce", "broadcast"):
        setattr(dist, name, _through_gloo(getattr(dist, name)))
    init_process_group = dist.init_process_group

    def init_with_gloo(backend=None, device_id=None, **options):
        return init_process_group("gloo", **options)

    dist.init_process_group = init_with_gloo
    torch.nn.parallel.DistributedDataParallel = _DataParallel
