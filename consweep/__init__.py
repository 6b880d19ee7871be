"""Label-free hyperparameter search and ensembles for representation learning."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from consweep._packages import claim as _claim

if TYPE_CHECKING:
    from consweep._asking import ask
    from consweep._editing import edit
    from consweep._estimating import estimate
    from consweep._estimator import SweepClustering
    from consweep._models import load
    from consweep._query import query
    from consweep._result import Result
    from consweep._running import run
    from consweep._studying import ablate, retrain, trial
    from consweep._updating import update
    from training.answer.predictor import Model
    from training.core.errors import InputError, SweepFailed

__all__ = [
    "InputError",
    "Model",
    "Result",
    "SweepClustering",
    "SweepFailed",
    "ablate",
    "ask",
    "edit",
    "estimate",
    "load",
    "query",
    "retrain",
    "run",
    "trial",
    "update",
]

# Imported on first use: torch and Ray take seconds, and most commands need neither.
_HOMES = {
    "InputError": "training.core.errors",
    "Model": "training.answer.predictor",
    "Result": "consweep._result",
    "SweepClustering": "consweep._estimator",
    "SweepFailed": "training.core.errors",
    "ask": "consweep._asking",
    "edit": "consweep._editing",
    "estimate": "consweep._estimating",
    "load": "consweep._models",
    "query": "consweep._query",
    "run": "consweep._running",
    "update": "consweep._updating",
    **dict.fromkeys(("ablate", "retrain", "trial"), "consweep._studying"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'consweep' has no attribute '{name}'")
    _claim()
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
