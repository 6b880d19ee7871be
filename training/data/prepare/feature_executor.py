"""Where images are decoded, and images or tokens pass through a frozen encoder."""

from collections.abc import Iterable

import numpy as np
import torch

from training.data.images.layout import Converting
from training.networks.inference import forward_in_batches
from training.networks.pretrained import FrozenEncoder


class FeatureExecutor:
    """Does that work in this process. On a cluster, a subclass hands it to other nodes."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self.chunks_ahead = 0
        """How many chunks to hand out before the first one's result is waited for."""

    def converting(self, images: int) -> Converting | None:
        """Get ready for so many images. Return what decodes them, unless this process is to."""
        return None

    def features(self, backbone: FrozenEncoder, images: np.ndarray) -> Iterable[np.ndarray]:
        """Return at once. The features come in parts, and going through them waits for the work."""
        return forward_in_batches(backbone.to(self._device), images, self._device)
