"""The saved model: preprocessing, one encoder, and a head fitted to the consensus."""

from training.model.predictor import Model
from training.model.released_pickles import add_aliases

add_aliases()

__all__ = ["Model"]
