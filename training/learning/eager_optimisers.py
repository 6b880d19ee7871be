"""torch's optimisers, less the wrappers that hide their methods from `torch.compile`.

Those import the compiler, which takes as long as importing torch, and no optimiser is compiled.
"""

import inspect
from typing import TypeVar

import torch

_Kind = TypeVar("_Kind", bound=type[torch.optim.Optimizer])
_WRAPPED = ("add_param_group", "zero_grad", "state_dict", "load_state_dict")


def _eager(kind: _Kind) -> _Kind:
    methods = {name: inspect.unwrap(getattr(kind, name)) for name in _WRAPPED}
    methods["step"] = torch.no_grad()(inspect.unwrap(kind.step))
    return type(kind.__name__, (kind,), methods | {"__module__": __name__})  # type: ignore[return-value]


Adam = _eager(torch.optim.Adam)
SGD = _eager(torch.optim.SGD)
LBFGS = _eager(torch.optim.LBFGS)
