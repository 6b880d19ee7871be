"""Mixed precision."""

import torch

from training.core.dataset import DataKind


class Precision:
    """On a GPU `auto` is bfloat16, or float16 with loss scaling on cards that lack it.

    On a CPU it is bfloat16 only with instructions for it, and for networks large enough to gain.
    """

    def __init__(self, choice: str, device: torch.device, kind: DataKind) -> None:
        self._device = device
        if choice != "auto":
            self._dtype: torch.dtype = getattr(torch, choice)
        elif device.type != "cuda":
            gains = kind.traits.needs_learned_features and torch.cpu._is_avx512_bf16_supported()
            self._dtype = torch.bfloat16 if gains else torch.float32
        elif torch.cuda.is_bf16_supported(including_emulation=False):
            self._dtype = torch.bfloat16
        else:
            self._dtype = torch.float16
        self.scaler = torch.GradScaler(device.type, enabled=self._dtype == torch.float16)

    def autocast(self) -> torch.autocast:
        if self._dtype == torch.float32:
            return torch.autocast(self._device.type, enabled=False)
        return torch.autocast(self._device.type, self._dtype)
