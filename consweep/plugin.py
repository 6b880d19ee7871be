"""What a method of your own is made of. See docs/plug-ins.md."""

from consweep._packages import claim

claim()

from training.data.dataset import Problem
from training.loop.batches import Batch
from training.loop.optimisation import Optimisation
from training.methods.base import Method, Moment, Stage
from training.networks.encoders import build_encoder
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
