"""Small networks that turn indices into estimates. benchmarks/fit_validity.py fits them."""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel

WEIGHTS = Path(__file__).with_name("weights.json")
MAX_DEVIATIONS = 3
"""An input is clipped here, so that data unlike any that it was fitted to is not extrapolated."""


class Estimator(BaseModel):
    """A logistic regression, with one hidden layer beside it."""

    inputs: list[str]
    centre: list[float]
    scale: list[float]
    linear: list[float]
    bias: float
    hidden: list[list[float]] = []
    """For each unit: its weights, its bias and its weight in the output."""

    def logit(self, values: Mapping[str, ArrayLike]) -> np.ndarray:
        x = np.stack(np.broadcast_arrays(*(values[name] for name in self.inputs)), axis=-1)
        x = ((x - self.centre) / self.scale).clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)
        units = np.reshape(self.hidden, (-1, len(self.inputs) + 2))
        hidden = np.tanh(x @ units[:, :-2].T + units[:, -2]) @ units[:, -1]
        return x @ self.linear + self.bias + hidden


@cache
def fitted(name: str) -> Estimator:
    return Estimator.model_validate(json.loads(WEIGHTS.read_bytes())[name])
