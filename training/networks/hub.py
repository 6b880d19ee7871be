"""Loads and stores pretrained models in Hugging Face's format, without running their code."""

import contextlib
import json
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from training.core.errors import InputError
from training.core.files import reading
from training.core.remote import on_this_machine

# Pickled weights, a repository's own code and kernels from the hub could run anything.
_SAFELY = {
    "use_safetensors": True,
    "trust_remote_code": False,
    "use_kernels": False,
    "attn_implementation": None,  # A model's own configuration may name a kernel here.
    "dtype": torch.float32,
}
_WITHOUT_OWN_WEIGHTS = ("Transformer", "Pooling", "Normalize")
_NEEDS_EXTRA = (
    "Pretrained encoders need the `pretrained` extra. "
    "In consweep's folder, run: pip install -e '.[pretrained]'"
)
STAGED_MODELS = "CONSWEEP_STAGED_MODELS"
"""In a submitted job's environment: where each model folder was uploaded to, as JSON."""

Loaded = TypeVar("Loaded")


def load_pretrained(name: str, as_what: str, load: Callable[[Any, str, bool], Loaded]) -> Loaded:
    """`load` takes the library, the model's name or folder, and whether to stay offline."""
    with _transformers() as transformers, reading(name, as_what):
        name = on_this_machine(json.loads(os.environ.get(STAGED_MODELS, "{}")).get(name, name))
        name = str(Path(name).expanduser()) if name.startswith("~") else name
        if name.startswith((".", "/")) and not Path(name).is_dir():
            raise InputError(f"encoder: there is no folder '{name}'.")
        try:  # A model that is already here is loaded without asking the hub.
            return load(transformers, name, True)
        except OSError:
            return load(transformers, name, False)


def load_network(transformers: Any, name: str, offline: bool) -> tuple[Any, bool]:
    """Also return whether its pooling layer is trained."""
    network, report = transformers.AutoModel.from_pretrained(
        name, output_loading_info=True, local_files_only=offline, **_SAFELY
    )
    if lacking := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise InputError(f"{name} lacks weights that its model needs, such as {lacking[0]}.")
    return network, not report["missing_keys"]


def load_sentence_transformer(transformers: Any, name: str, offline: bool) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise InputError(_NEEDS_EXTRA) from None

    def file(path: str) -> str | None:
        return transformers.utils.cached_file(
            name, path, local_files_only=offline, _raise_exceptions_for_missing_entries=False
        )

    listed = file("modules.json")
    for module in json.loads(Path(listed).read_bytes()) if listed else ():
        kind = module["type"].rpartition(".")[2]
        # The library would fall back on pickled weights.
        if kind not in _WITHOUT_OWN_WEIGHTS and not file(f"{module['path']}/model.safetensors"):
            raise InputError(f"encoder: '{name}' has a {kind} module without safetensors weights.")
    safely = dict(_SAFELY)
    return SentenceTransformer(name, device="cpu", local_files_only=offline, model_kwargs=safely)


def shown_name(name: str) -> str:
    return Path(name).resolve().name if Path(name).is_dir() else name


def taken_apart(network: Any) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """Its configuration and weights as on the hub, which outlast the library's own layer names."""
    with _transformers(), tempfile.TemporaryDirectory() as folder:
        network.save_pretrained(folder)
        config = json.loads(Path(folder, "config.json").read_text())
        stored = load_file(Path(folder, "model.safetensors"))
        return config, {name: tensor.clone() for name, tensor in stored.items()}


def put_together(config: dict[str, Any], weights: dict[str, Tensor]) -> Any:
    with _transformers() as transformers, tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps(config))
        save_file(weights, Path(folder, "model.safetensors"), {"format": "pt"})
        return transformers.AutoModel.from_pretrained(folder, **_SAFELY)


@contextlib.contextmanager
def _transformers() -> Iterator[Any]:
    """Import the library, and keep its loading reports off the screen for a while."""
    try:
        import transformers
    except ImportError:
        raise InputError(_NEEDS_EXTRA) from None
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
