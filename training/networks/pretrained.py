"""Pretrained image encoders from Hugging Face or timm, by name or from a folder."""

import contextlib
import hashlib
import json
import os
import tempfile
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

from training.data.readers.files import reading
from training.data.readers.remote import on_this_machine
from training.errors import InputError

# Pickled weights, a repository's own code and kernels from the hub could run anything.
_SAFELY = {
    "use_safetensors": True,
    "trust_remote_code": False,
    "use_kernels": False,
    "attn_implementation": None,  # A model's own configuration may name a kernel here.
    "dtype": torch.float32,
}
STAGED_MODELS = "CONSWEEP_STAGED_MODELS"
"""In a submitted job's environment: where each model folder was uploaded to, as JSON."""


class BackboneSpec(BaseModel):
    name: str
    side: int
    mean: list[float]
    std: list[float]
    pooled: bool
    """Whether the model has a trained pooling layer. If not, its class token is used."""

    config: dict[str, Any] = {}


class Backbone(nn.Module):
    """From grey or colour images of any size, in [0, 1], to features."""

    mean: Tensor
    std: Tensor

    def __init__(self, network: Any, spec: BackboneSpec) -> None:
        super().__init__()
        self.network = network
        self.spec = spec
        self.register_buffer("mean", torch.tensor(spec.mean).view(-1, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(spec.std).view(-1, 1, 1), persistent=False)
        with torch.no_grad():
            self.width: int = self.eval()(self._blank()).shape[1]

    @classmethod
    def load(cls, name: str) -> "Backbone":
        with _transformers() as transformers, reading(name, "a pretrained image model"):
            name = on_this_machine(json.loads(os.environ.get(STAGED_MODELS, "{}")).get(name, name))
            name = str(Path(name).expanduser()) if name.startswith("~") else name
            if name.startswith((".", "/")) and not Path(name).is_dir():
                raise InputError(f"encoder: there is no folder '{name}'.")
            try:  # A model that is already here is loaded without asking the hub.
                return cls._load(transformers, name, local_files_only=True)
            except OSError:
                return cls._load(transformers, name, local_files_only=False)

    @classmethod
    def _load(cls, transformers: Any, name: str, **where: bool) -> "Backbone":
        processor = transformers.AutoImageProcessor.from_pretrained(
            name, trust_remote_code=False, **where
        )
        network, report = transformers.AutoModel.from_pretrained(
            name, output_loading_info=True, **_SAFELY, **where
        )
        if lacking := sorted(key for key in report["missing_keys"] if "pooler" not in key):
            raise InputError(f"{name} lacks weights that its model needs, such as {lacking[0]}.")
        shown = Path(name).resolve().name if Path(name).is_dir() else name
        spec = BackboneSpec(name=shown, pooled=not report["missing_keys"], **_input_of(processor))
        return cls(getattr(network, "vision_model", network), spec)

    @classmethod
    def restore(cls, spec: BackboneSpec, weights: dict[str, Tensor]) -> "Backbone":
        with _transformers() as transformers, tempfile.TemporaryDirectory() as folder:
            Path(folder, "config.json").write_text(json.dumps(spec.config))
            save_file(weights, Path(folder, "model.safetensors"), {"format": "pt"})
            return cls(transformers.AutoModel.from_pretrained(folder, **_SAFELY), spec)

    def portable(self) -> tuple[BackboneSpec, dict[str, Tensor]]:
        """Return the model in the hub's format, which outlasts the library's own layer names."""
        with _transformers(), tempfile.TemporaryDirectory() as folder:
            self.network.save_pretrained(folder)
            config = json.loads(Path(folder, "config.json").read_text())
            stored = load_file(Path(folder, "model.safetensors"))
            weights = {name: tensor.clone() for name, tensor in stored.items()}
        return self.spec.model_copy(update={"config": config}), weights

    def forward(self, images: Tensor) -> Tensor:
        # Features are much worse at any other size than the one that the model was trained on.
        size = (self.spec.side, self.spec.side)
        if images.shape[2:] != size:
            shrinks = min(images.shape[2:]) > self.spec.side
            images = functional.interpolate(images, size, mode="bicubic", antialias=shrinks)
        # A grey image is spread over the three colours as it is normalised.
        outputs = self.network(pixel_values=(images.clamp(0, 1) - self.mean) / self.std)
        if self.spec.pooled and outputs.get("pooler_output") is not None:
            return outputs.pooler_output.flatten(1)
        states = outputs.last_hidden_state
        return states[:, 0] if states.ndim == 3 else states.mean(dim=(2, 3))

    def hidden_states(self, images: Tensor) -> tuple[Tensor, ...]:
        """The output of each stage, for images at their own size."""
        pixels = ((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last)
        return self.network(pixel_values=pixels, output_hidden_states=True).hidden_states

    def freeze_idle_parameters(self) -> None:
        """DDP rejects parameters that get no gradient, such as a token used only in pretraining."""
        self.eval()(self._blank()).sum().backward()
        for parameter in self.parameters():
            parameter.requires_grad_(parameter.grad is not None)
            parameter.grad = None

    @cached_property
    def fingerprint(self) -> str:
        """Depends on what the model computes, not on its name or where it lies."""
        digest = hashlib.sha256(self.spec.model_dump_json(exclude={"name", "config"}).encode())
        for tensor in self.network.state_dict().values():
            digest.update(tensor.cpu().contiguous().numpy().data)
        return digest.hexdigest()[:16]

    def _blank(self) -> Tensor:
        return self.mean.new_zeros(1, 3, self.spec.side, self.spec.side)


def _input_of(processor: Any) -> dict[str, Any]:
    if timm := getattr(processor, "data_config", None):
        return {"side": timm["input_size"][-1], "mean": timm["mean"], "std": timm["std"]}
    size = processor.crop_size if processor.do_center_crop else processor.size
    return {
        "side": size.get("height") or size.get("shortest_edge"),
        "mean": processor.image_mean if processor.do_normalize else [0, 0, 0],
        "std": processor.image_std if processor.do_normalize else [1, 1, 1],
    }


@contextlib.contextmanager
def _transformers() -> Iterator[Any]:
    """Import the library, and keep its loading reports off the screen for a while."""
    try:
        import transformers
    except ImportError:
        raise InputError(
            "Pretrained encoders need the `pretrained` extra. "
            "In consweep's folder, run: pip install -e '.[pretrained]'"
        ) from None
    logging = transformers.utils.logging
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield transformers
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
