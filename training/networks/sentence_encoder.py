"""Pretrained text encoders. sentence-transformers reads them, and checks what is computed here.

A saved model holds their steps as plain data, since the library's own files name classes to import.
"""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import linear, normalize

from training.core.errors import InputError
from training.core.growing import Growing
from training.networks import hub

DEFAULT_SENTENCE_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
NO_TOKEN = -1
MAX_TOKENS = 8192
MAX_ERROR = 1e-3
MAX_CHARACTERS_PER_TOKEN = 32
BATCH_TOKENS = 4096

Pooling = Literal["mean", "cls", "max", "lasttoken"]
_DENSE = "dense."
_PROBES = ["Yes", "The parcel came two days late, and Zoë's box was damaged."]
_ADDED_FIELDS = ("prompt", "unpooled_tokens", "normalised_layers", "truncated_to")
"""They count for the fingerprint only where they are used, so stored fingerprints hold."""


class SentenceSpec(Growing):
    name: str
    tokenizer: str
    """As the `tokenizers` library writes it."""

    max_tokens: int
    lowers: bool = False
    pooling: Pooling = "mean"
    prompt: str = ""
    unpooled_tokens: int = 0
    """Those of the prompt, if the pooling leaves them out."""

    dense: list[Literal["Tanh", "Identity"]] = []  # noqa: RUF012 (pydantic copies it)
    """The activation of each linear layer after the pooling."""

    normalised_layers: list[int] = []  # noqa: RUF012 (pydantic copies it)
    """The linear layers whose input is scaled to length 1."""

    normalises: bool = False
    truncated_to: int | None = None
    config: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies it)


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
        network, _ = hub.load_network(transformers, name, offline)
        if network.main_input_name != "input_ids":
            raise InputError(f"encoder: '{name}' is not a text model, but the data holds text.")
        library = hub.load_sentence_transformer(transformers, name, offline)
        encoder = cls(network, *_described(library, name))
        with torch.no_grad():
            ours = encoder(torch.tensor(encoder.tokens(_PROBES))).numpy()
        theirs = library.encode(_PROBES, show_progress_bar=False)
        if ours.shape != theirs.shape or abs(ours - theirs).max() > MAX_ERROR * abs(theirs).max():
            raise InputError(f"encoder: '{name}' has a step that a saved model cannot hold.")
        return encoder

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

    def count_tokens(self, word: str) -> int:
        return len(self._tokenizer.encode(word, add_special_tokens=False))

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
        unused = [name for name in _ADDED_FIELDS if not getattr(self.spec, name)]
        described = self.spec.model_dump_json(exclude={"name", "config", "tokenizer", *unused})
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
        longest = MAX_CHARACTERS_PER_TOKEN * self.spec.max_tokens
        cut = [self.spec.prompt + text[:longest] for text in texts]
        return self._tokenizer.encode_batch([t.lower() for t in cut] if self.spec.lowers else cut)

    def _embedded(self, tokens: Tensor) -> Tensor:
        is_token = tokens != NO_TOKEN
        padded = tokens.long().masked_fill(~is_token, self.network.config.pad_token_id or 0)
        is_pair = self.network.config.is_encoder_decoder
        encoder = self.network.get_encoder() if is_pair else self.network
        states = encoder(input_ids=padded, attention_mask=is_token.long()).last_hidden_state
        start = self.spec.unpooled_tokens
        x = _pooled(states[:, start:], is_token[:, start:], self.spec.pooling)
        for layer, activation in enumerate(self.spec.dense):
            x = normalize(x, dim=1) if layer in self.spec.normalised_layers else x
            x = linear(x, self.dense[f"weight{layer}"], self.dense.get(f"bias{layer}"))
            x = x.tanh() if activation == "Tanh" else x
        return (normalize(x, dim=1) if self.spec.normalises else x)[:, : self.spec.truncated_to]


def _pooled(states: Tensor, is_token: Tensor, pooling: Pooling) -> Tensor:
    if pooling == "cls":
        return states[:, 0]
    if pooling == "lasttoken":
        return states[torch.arange(len(states), device=states.device), is_token.sum(dim=1) - 1]
    if pooling == "max":
        return states.masked_fill(~is_token[..., None], -torch.inf).amax(dim=1)
    return (states * is_token[..., None]).sum(dim=1) / is_token.sum(dim=1, keepdim=True)


def _described(library: Any, name: str) -> tuple[SentenceSpec, dict[str, Tensor]]:
    """The steps of a SentenceTransformer as plain data, and the weights of its linear layers."""
    transformer, *steps = library
    prompt = library.prompts.get(library.default_prompt_name) or ""
    found: dict[str, Any] = {"dense": [], "normalised_layers": [], "normalises": False}
    weights: dict[str, Tensor] = {}
    for step in steps:
        kind, layer = type(step).__name__, len(found["dense"])
        if kind == "Pooling" and step.pooling_mode in get_args(Pooling):
            found["pooling"] = step.pooling_mode
            if prompt and not step.include_prompt:
                tokens = library.preprocess(_PROBES, prompt=prompt)
                found["unpooled_tokens"] = int(tokens["prompt_length"])
        elif kind == "Normalize":
            found["normalises"] = True
        elif kind == "Dense" and type(step.activation_function) in (nn.Tanh, nn.Identity):
            found["dense"].append(type(step.activation_function).__name__)
            found["normalised_layers"] += [layer] * found["normalises"]
            found["normalises"] = False
            weights |= {f"{key}{layer}": tensor for key, tensor in step.linear.state_dict().items()}
        else:
            raise InputError(f"encoder: '{name}' has a {kind} module that cannot be used.")
    spec = SentenceSpec(
        name=hub.shown_name(name),
        tokenizer=library.tokenizer.backend_tokenizer.to_str(),
        max_tokens=min(library.max_seq_length or MAX_TOKENS, MAX_TOKENS),
        lowers=transformer.do_lower_case,
        prompt=prompt,
        truncated_to=library.truncate_dim,
        **found,
    )
    return spec, weights
