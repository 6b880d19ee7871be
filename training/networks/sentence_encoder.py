"""Pretrained text encoders, with the pooling that sentence-transformers' files describe."""

import hashlib
import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from pydantic import BaseModel
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import linear, normalize

from training.errors import InputError
from training.networks import hub

DEFAULT_SENTENCE_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
NO_TOKEN = -1
MAX_TOKENS = 512
MAX_CHARACTERS_PER_TOKEN = 32
BATCH_TOKENS = 4096

Pooling = Literal["mean", "cls", "max", "lasttoken"]
_POOLINGS: dict[str, Pooling] = {
    "cls_token": "cls",
    "mean_tokens": "mean",
    "max_tokens": "max",
    "lasttoken": "lasttoken",
}
_DENSE = "dense."


class SentenceSpec(BaseModel):
    name: str
    tokenizer: str
    """As the `tokenizers` library writes it."""

    max_tokens: int
    lowers: bool = False
    pooling: Pooling = "mean"
    dense: list[Literal["Tanh", "Identity"]] = []
    """The activation of each linear layer after the pooling."""

    normalises: bool = False
    config: dict[str, Any] = {}


class SentenceEncoder(nn.Module):
    """From rows of token numbers, padded with NO_TOKEN, to features. An empty row gives NaN."""

    def __init__(self, network: Any, spec: SentenceSpec, dense: dict[str, Tensor]) -> None:
        super().__init__()
        self.network, self.spec = network, spec
        self.dense = nn.ParameterDict({name: tensor.float() for name, tensor in dense.items()})
        with torch.no_grad():
            self.width: int = self.eval()._embedded(torch.tensor(self.tokens(["a"]))).shape[1]

    @classmethod
    def load(cls, name: str) -> "SentenceEncoder":
        return hub.load_pretrained(name, "a pretrained text model", cls._load)

    @classmethod
    def _load(cls, transformers: Any, name: str, offline: bool) -> "SentenceEncoder":
        def file(path: str) -> str | None:
            return transformers.utils.cached_file(
                name, path, local_files_only=offline, _raise_exceptions_for_missing_entries=False
            )

        def settings(path: str) -> Any:
            return json.loads(Path(found).read_bytes()) if (found := file(path)) else {}

        network, _ = hub.load_network(transformers, name, offline)
        if network.main_input_name != "input_ids":
            raise InputError(f"encoder: '{name}' is not a text model, but the data holds text.")
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            name, trust_remote_code=False, local_files_only=offline
        )
        own = settings("sentence_bert_config.json")
        spec = SentenceSpec(
            name=hub.shown_name(name),
            tokenizer=tokenizer.backend_tokenizer.to_str(),
            max_tokens=own.get("max_seq_length") or min(tokenizer.model_max_length, MAX_TOKENS),
            lowers=bool(own.get("do_lower_case")),
        )
        changes: dict[str, Any] = {"dense": []}
        dense: dict[str, Tensor] = {}
        for module in settings("modules.json"):
            kind, folder = module["type"].rpartition(".")[2], module["path"]
            if kind == "Pooling":
                changes["pooling"] = _pooling_in(settings(f"{folder}/config.json"), name)
            elif kind == "Normalize":
                changes["normalises"] = True
            elif kind == "Dense" and (weights := file(f"{folder}/model.safetensors")):
                layer = len(changes["dense"])
                dense |= {f"{k.split('.')[-1]}{layer}": t for k, t in load_file(weights).items()}
                activation = settings(f"{folder}/config.json")["activation_function"]
                changes["dense"].append(activation.rpartition(".")[2])
            elif kind != "Transformer":
                raise InputError(f"encoder: '{name}' has a {kind} module that cannot be used.")
        return cls(network, SentenceSpec.model_validate(dict(spec) | changes), dense)

    @classmethod
    def restore(cls, spec: SentenceSpec, weights: dict[str, Tensor]) -> "SentenceEncoder":
        dense = {k.removeprefix(_DENSE): t for k, t in weights.items() if k.startswith(_DENSE)}
        own = {name: tensor for name, tensor in weights.items() if not name.startswith(_DENSE)}
        return cls(hub.put_together(spec.config, own), spec, dense)

    def portable(self) -> tuple[SentenceSpec, dict[str, Tensor]]:
        config, weights = hub.taken_apart(self.network)
        dense = {name: t.detach().cpu() for name, t in self.dense.state_dict(prefix=_DENSE).items()}
        return self.spec.model_copy(update={"config": config}), weights | dense

    def tokens(self, texts: Sequence[str | None]) -> np.ndarray:
        encoded = self._encoded([text or "" for text in texts])
        tokens = np.full((len(texts), max(len(each) for each in encoded) or 1), NO_TOKEN, np.int32)
        for row, each, text in zip(tokens, encoded, texts, strict=True):
            row[: len(each)] = each.ids if text else NO_TOKEN
        return tokens

    def count_cut_short(self, texts: Sequence[str]) -> int:
        long = [text for text in texts if len(text) > self.spec.max_tokens // 4]
        parts = (long[start : start + 1024] for start in range(0, len(long), 1024))
        return sum(bool(each.overflowing) for part in parts for each in self._encoded(part))

    def forward(self, tokens: Tensor) -> Tensor:
        """Texts of like length share a batch, so that little of it is padding."""
        lengths = (tokens != NO_TOKEN).sum(dim=1).cpu()
        features = torch.full((len(tokens), self.width), torch.nan, device=tokens.device)
        waiting = lengths.argsort(descending=True, stable=True)[: int((lengths > 0).sum())]
        while len(waiting):
            longest = int(lengths[waiting[0]])
            rows = waiting[: max(1, BATCH_TOKENS // longest)].to(tokens.device)
            features[rows] = self._embedded(tokens[rows, :longest])
            waiting = waiting[len(rows) :]
        return features

    @cached_property
    def fingerprint(self) -> str:
        """Depends on what the model computes, not on its name or where it lies."""
        described = self.spec.model_dump_json(exclude={"name", "config", "tokenizer"})
        digest = hashlib.sha256(described.encode())
        for name, tensor in self.state_dict().items():
            if "pooler" not in name:  # It is not used, and is random where the model has none.
                digest.update(tensor.cpu().contiguous().numpy().data)
        return digest.hexdigest()[:16]

    @cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_str(self.spec.tokenizer)
        tokenizer.no_padding()
        tokenizer.enable_truncation(self.spec.max_tokens)
        return tokenizer

    def _encoded(self, texts: Sequence[str]) -> list[Any]:
        cut = [text[: MAX_CHARACTERS_PER_TOKEN * self.spec.max_tokens] for text in texts]
        return self._tokenizer.encode_batch([t.lower() for t in cut] if self.spec.lowers else cut)

    def _embedded(self, tokens: Tensor) -> Tensor:
        is_token = tokens != NO_TOKEN
        padded = tokens.long().masked_fill(~is_token, self.network.config.pad_token_id or 0)
        is_pair = self.network.config.is_encoder_decoder
        encoder = self.network.get_encoder() if is_pair else self.network
        states = encoder(input_ids=padded, attention_mask=is_token.long()).last_hidden_state
        x = _pooled(states, is_token, self.spec.pooling)
        for layer, activation in enumerate(self.spec.dense):
            x = linear(x, self.dense[f"weight{layer}"], self.dense.get(f"bias{layer}"))
            x = x.tanh() if activation == "Tanh" else x
        return normalize(x, dim=1) if self.spec.normalises else x


def _pooled(states: Tensor, is_token: Tensor, pooling: Pooling) -> Tensor:
    if pooling == "cls":
        return states[:, 0]
    if pooling == "lasttoken":
        return states[torch.arange(len(states), device=states.device), is_token.sum(dim=1) - 1]
    if pooling == "max":
        return states.masked_fill(~is_token[..., None], -torch.inf).amax(dim=1)
    return (states * is_token[..., None]).sum(dim=1) / is_token.sum(dim=1, keepdim=True)


def _pooling_in(config: dict[str, Any], name: str) -> str:
    modes = [key.removeprefix("pooling_mode_") for key, is_on in config.items() if is_on is True]
    chosen = [_POOLINGS.get(mode, mode) for mode in modes if f"pooling_mode_{mode}" in config]
    chosen = [config["pooling_mode"]] if "pooling_mode" in config else chosen
    if len(chosen) != 1 or chosen[0] not in _POOLINGS.values():
        raise InputError(f"encoder: '{name}' pools its tokens in a way that cannot be used.")
    return chosen[0]
