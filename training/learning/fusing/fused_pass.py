"""The forward and backward pass of several networks at once."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap

from training.learning.batches import Batch
from training.learning.fusing.batch_norm import fuse_batch_norm
from training.learning.fusing.numbers import CannotFuse, Position
from training.learning.fusing.stacking import empty_stack
from training.learning.fusing.stand_in import UnchangedState, stand_in_for
from training.learning.methods.base import Moment
from training.networks.precision import Precision

Terms = dict[str, Tensor]


class FusedPass:
    """Each network takes a batch and a moment, and returns its terms."""

    def __init__(
        self,
        networks: Sequence[nn.Module],
        stacks: dict[str, Tensor],
        precisions: Sequence[Precision],
    ) -> None:
        self._stacks, self._precisions, self._position = stacks, precisions, Position()
        self._stand_in = stand_in_for(networks, self._position).train()
        fuse_batch_norm(self._stand_in)
        self._unchanged = UnchangedState(self._stand_in, networks[0])
        self._trained = [name for name, stack in stacks.items() if stack.requires_grad]
        self._places = torch.arange(len(networks), device=stacks[self._trained[0]].device)
        self._gradients: dict[str, Tensor] = {}
        self._shares: dict[str, list[tuple[nn.Parameter, Tensor]]] = {}
        """Each trial's own parameter of that name, and its part of the gradients."""
        for name in self._trained:
            parameters = [network.get_parameter(name) for network in networks]
            self._gradients[name] = empty_stack(parameters[0], len(parameters))
            self._shares[name] = list(zip(parameters, self._gradients[name], strict=True))

    def backward(self, batches: Sequence[Batch], moment: Moment) -> list[Terms]:
        """Leave each trial's gradients in its own parameters, and return its terms."""
        terms = self._forward(batches, moment)
        losses = zip(self._precisions, terms["loss"], strict=True)
        scaled = [precision.scaler.scale(loss) for precision, loss in losses]
        gradients = torch.autograd.grad(
            torch.stack(scaled).sum(),
            [self._stacks[name] for name in self._trained],
            allow_unused=True,
        )
        found = {name: g for name, g in zip(self._trained, gradients, strict=True) if g is not None}
        torch._foreach_copy_([self._gradients[name] for name in found], list(found.values()))
        for name, shares in self._shares.items():
            for parameter, gradient in shares:
                parameter.grad = gradient if name in found else None
        table = torch.stack([term.detach().float() for term in terms.values()], dim=1)
        return [dict(zip(terms, row, strict=True)) for row in table]

    def end_epoch(self) -> None:
        self._unchanged.check()
        self._stand_in.train()

    def _forward(self, batches: Sequence[Batch], moment: Moment) -> Terms:
        def of_one(
            place: Tensor, tensors: Terms, views: list[Tensor], labels: Tensor | None
        ) -> Terms:
            self._position.index, used = place, dict(tensors)
            batch = replace(batches[0], views=views, labels=labels)
            terms = functional_call(self._stand_in, used, (batch, moment))
            if replaced := [name for name in tensors if used[name] is not tensors[name]]:
                raise CannotFuse(f"a step replaces {replaced[0]}, and does not write into it")
            return terms

        views = [torch.stack(each) for each in zip(*(b.views for b in batches), strict=True)]
        given = [batch.labels for batch in batches if batch.labels is not None]
        labels = torch.stack(given) if given else None
        of_all = vmap(of_one, in_dims=(0, 0, 0, 0 if given else None))
        with self._precisions[0].autocast():
            return of_all(self._places, self._stacks, views, labels)
