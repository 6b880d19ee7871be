"""The saved model: preprocessing, one encoder, and a head fitted to the consensus."""

from training.model.predictor import Model

__all__ = ["Model"]
