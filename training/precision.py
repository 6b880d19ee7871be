"""Mixed precision."""

import torch


class Precision:
    """On a GPU `auto` is bfloat16, or float16 with loss scaling on cards that lack it."""

    def __init__(self, choice: str, device: torch.device) -> None:
        self._device = device
        if choice != "auto":
            self._dtype: torch.dtype = getattr(torch, choice)
        elif device.type != "cuda":
            self._dtype = torch.float32
        elif torch.cuda.is_bf16_supported(including_emulation=False):
            self._dtype = torch.bfloat16
        else:
            self._dtype = torch.float16
        self.scaler = torch.GradScaler(device.type, enabled=self._dtype == torch.float16)

    def autocast(self) -> torch.autocast:
        if self._dtype == torch.float32:
            return torch.autocast(self._device.type, enabled=False)
        return torch.autocast(self._device.type, self._dtype)
