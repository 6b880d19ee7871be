"""The file from which `edit`, `ask` and `update` know an answer's leaves and its tree."""

import io
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from training.answer.cluster_profiles.conditions import Conditions
from training.answer.cluster_profiles.profile import Profile
from training.answer.leaves import Features, Leaves
from training.answer.tree import Tree
from training.core.sampling import sampled_from_each

MAX_SAMPLED_ROWS, MIN_SAMPLED_ROWS = 4000, 1000
MAX_SAMPLED_VALUES = 1_500_000


@dataclass(frozen=True)
class Sample:
    """Some training rows, with which `update` compares new ones."""

    positions: np.ndarray
    points: np.ndarray
    """Prepared vectors, or the embeddings of images, in half precision."""

    @classmethod
    def of(cls, features: Features, clusters: np.ndarray) -> "Sample":
        affordable = MAX_SAMPLED_VALUES // features(np.zeros(1, int)).size
        rows = sampled_from_each(clusters, np.clip(affordable, MIN_SAMPLED_ROWS, MAX_SAMPLED_ROWS))
        largest = np.finfo(np.float16).max
        return cls(rows, features(rows).clip(-largest, largest).astype(np.float16))


@dataclass(frozen=True)
class StoredLeaves:
    leaves: Leaves
    tree: Tree
    profiles: list[Profile]
    """Of the named features, and of each view's words or sparse columns."""

    conditions: Conditions | None = None
    sample: Sample | None = None

    def features(self, cluster_of_leaf: np.ndarray) -> list[dict[str, Any]]:
        """Rows of the `features` table."""
        sizes = self.leaves.sizes
        return [row for profile in self.profiles for row in profile.rows(sizes, cluster_of_leaf)]

    def to_bytes(self) -> bytes:
        parts = {name: part for name, part in vars(self).items() if name != "profiles"}
        numbered = {f"profile {number}": each for number, each in enumerate(self.profiles)}
        arrays: dict[str, Any] = {
            f"{prefix}/{name}": values
            for prefix, part in (parts | numbered).items()
            for name, values in (vars(part) if part else {}).items()
        }
        np.savez_compressed(file := io.BytesIO(), **arrays)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "StoredLeaves":
        arrays = np.load(io.BytesIO(content))
        prefixes = dict.fromkeys(name.partition("/")[0] for name in arrays)

        def part(kind: Any, prefix: str) -> Any:
            return kind(*(arrays[f"{prefix}/{field.name}"] for field in fields(kind)))

        return cls(
            part(Leaves, "leaves"),
            part(Tree, "tree"),
            [part(Profile, prefix) for prefix in prefixes if prefix.startswith("profile")],
            part(Conditions, "conditions") if "conditions" in prefixes else None,
            part(Sample, "sample") if "sample" in prefixes else None,
        )
