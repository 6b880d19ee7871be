"""What a method of your own is made of. See docs/plug-ins.md."""

from consweep._packages import claim

claim()

from training.core.dataset import Problem
from training.core.settings import TrainingSettings
from training.learning.batches import Batch
from training.learning.methods.base import Method, Moment, Stage
from training.learning.optimisation import Optimisation
from training.networks.encoders import build_encoder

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
