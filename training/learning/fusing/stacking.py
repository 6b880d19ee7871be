"""Several networks' tensors, stacked, with each network's own as views into the stacks.

So each trial's optimiser and `after_step` work on the stacks without knowing of them.
"""

import contextlib
from collections.abc import Iterator, Sequence

from torch import Tensor, nn

from training.learning.fusing.numbers import CannotFuse


@contextlib.contextmanager
def stacked(networks: Sequence[nn.Module]) -> Iterator[dict[str, Tensor]]:
    """A layer with `pads_with_zeros` may have buffers of another size in each network."""
    named = [dict([*each.named_parameters(), *each.named_buffers()]) for each in networks]
    stacks, separate = {}, []
    try:
        for name in named[0]:
            tensors = [own[name] for own in named]
            if len({tensor.shape for tensor in tensors}) == 1:
                stack = empty_stack(tensors[0], len(tensors))
            else:
                stack = _padding(networks[0], name, tensors)
            for place, tensor in zip(stack, tensors, strict=True):
                separate.append((tensor, tensor.data))
                tensor.data = place[tuple(map(slice, tensor.shape))].copy_(tensor.data)
            stacks[name] = stack.detach().requires_grad_(tensors[0].requires_grad)
        yield stacks
    finally:
        for tensor, own in separate:  # Saving a view would save the whole stack.
            tensor.data, tensor.grad = own.copy_(tensor.data), None


def empty_stack(like: Tensor, count: int) -> Tensor:
    """Each part is laid out as `like` is, which a fused optimiser demands."""
    return like.detach().new_empty_strided((count, *like.shape), (like.numel(), *like.stride()))


def _padding(network: nn.Module, name: str, tensors: Sequence[Tensor]) -> Tensor:
    if not getattr(network.get_submodule(name.rpartition(".")[0]), "pads_with_zeros", False):
        raise CannotFuse(f"its trials differ in the shape of {name}")
    largest = map(max, zip(*(tensor.shape for tensor in tensors), strict=True))
    return tensors[0].new_zeros(len(tensors), *largest)
