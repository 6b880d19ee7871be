"""What a method of your own is made of. See docs/plug-ins.md."""

from consweep._packages import claim

claim()

from training.batches import Batch
from training.data.dataset import Problem
from training.encoders import build_encoder
from training.methods.base import Method, Moment, Stage
from training.optimisation import Optimisation
from training.settings import TrainingSettings

__all__ = [
    "Batch",
    "Method",
    "Moment",
    "Optimisation",
    "Problem",
    "Stage",
    "TrainingSettings",
    "build_encoder",
]
