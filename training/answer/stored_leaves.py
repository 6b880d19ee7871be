"""The file from which `edit` and `ask` know the clusters' leaves."""

import io
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from training.answer.cluster_profiles.profile import Profile
from training.answer.leaves import Leaves


@dataclass(frozen=True)
class StoredLeaves:
    leaves: Leaves
    profiles: list[Profile]
    """Of the named features, and of each view's words or sparse columns."""

    def features(self, cluster_of_leaf: np.ndarray) -> list[dict[str, Any]]:
        """Rows of the `features` table."""
        sizes = self.leaves.sizes
        return [row for profile in self.profiles for row in profile.rows(sizes, cluster_of_leaf)]

    def to_bytes(self) -> bytes:
        arrays: dict[str, Any] = dict(vars(self.leaves), profiles=np.array(len(self.profiles)))
        for number, profile in enumerate(self.profiles):
            arrays |= {f"{name}_{number}": values for name, values in vars(profile).items()}
        np.savez_compressed(file := io.BytesIO(), **arrays)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "StoredLeaves":
        arrays = np.load(io.BytesIO(content))
        profiles = [
            Profile(*(arrays[f"{field.name}_{number}"] for field in fields(Profile)))
            for number in range(arrays["profiles"])
        ]
        return cls(Leaves(arrays["sizes"], arrays["links"]), profiles)
