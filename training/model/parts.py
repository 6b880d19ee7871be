"""What a model is made of, and how it is stored: one safetensors file, with no pickle."""

import json
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import BaseModel, Field
from safetensors.torch import load, save
from torch import Tensor, nn

from training.data.options import ReadOptions
from training.data.prepare.collecting import Layout
from training.data.prepare.preprocessing import Preprocessing
from training.data.prepare.rescaling import unfitted
from training.data.prepare.scaling import Scaling
from training.data.readers.files import reading
from training.errors import InputError
from training.model.support import Support
from training.networks.encoders import Architecture, Encoder
from training.networks.pretrained import Backbone, BackboneSpec

FORMAT_VERSION = 2
_METADATA_KEY = "consweep"


class _Description(BaseModel):
    format_version: int = FORMAT_VERSION
    options: ReadOptions
    layout: Annotated[Layout, Field(discriminator="kind")]
    backbone: BackboneSpec | None
    """Frozen if there is an `encoder` after it, and otherwise fine-tuned."""

    scaling: Scaling | None
    rescaling: str | None = None
    encoder: Architecture | None
    clusters: int
    id_columns: tuple[str, ...] = ()
    classes: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Parts:
    """A model's preprocessing, encoder and head."""

    preprocessing: Preprocessing
    encoder: Encoder
    head: nn.Linear
    classes: tuple[str, ...] | None = None
    """The label that each output stands for, if it is a classifier."""

    support: Support | None = None
    """A model of format 1 has none."""

    def to_bytes(self) -> bytes:
        finetuned = self.encoder[0] if isinstance(self.encoder[0], Backbone) else None
        backbone = finetuned or self.preprocessing.frozen
        backbone_spec, backbone_weights = backbone.portable() if backbone else (None, {})
        rescale = self.preprocessing.rescale
        description = _Description(
            options=self.preprocessing.options,
            layout=self.preprocessing.layout,
            backbone=backbone_spec,
            scaling=self.preprocessing.scaling,
            rescaling=rescale.name if rescale else None,
            encoder=self.encoder.architecture,
            clusters=self.head.out_features,
            id_columns=self.preprocessing.id_columns,
            classes=self.classes,
        )
        groups = {
            "backbone": backbone_weights,
            "rescale": rescale.state_dict() if rescale else {},
            "encoder": {} if finetuned else self.encoder.state_dict(),
            "head": self.head.state_dict(),
            "support": self.support.state_dict() if self.support else {},
        }
        tensors = {
            f"{group}/{name}": tensor.cpu().contiguous()
            for group, weights in groups.items()
            for name, tensor in weights.items()
        }
        return save(tensors, {_METADATA_KEY: description.model_dump_json()})

    @classmethod
    def from_bytes(cls, content: bytes, name: str) -> "Parts":
        with reading(name, "a model"):
            tensors = load(content)
            described = _description_in(content, name)
            backbone = None
            if described.backbone:
                backbone = Backbone.restore(described.backbone, _group("backbone", tensors))
            frozen = backbone if described.encoder else None
            preprocessing = Preprocessing(
                described.options, described.layout, frozen, described.scaling, described.id_columns
            )
            if described.rescaling:
                shapes = (preprocessing.sample_shape, preprocessing.view_widths)
                rescale = unfitted(described.rescaling, *shapes)
                rescale.load_state_dict(_group("rescale", tensors))
                preprocessing = replace(preprocessing, rescale=rescale)
            if described.encoder:
                encoder = described.encoder.build(preprocessing.sample_shape)
                encoder.load_state_dict(_group("encoder", tensors))
            else:
                assert backbone is not None
                encoder = Encoder(backbone, width=backbone.width)
            head = nn.Linear(encoder.width, described.clusters)
            head.load_state_dict(_group("head", tensors))
            support = Support(buffers) if (buffers := _group("support", tensors)) else None
        return cls(preprocessing, encoder, head, described.classes, support)


def _description_in(content: bytes, name: str) -> _Description:
    # A safetensors file starts with the length of its JSON header.
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    stored = json.loads(header["__metadata__"][_METADATA_KEY])
    if stored["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{name} has format {stored['format_version']}, and this consweep reads formats up "
            f"to {FORMAT_VERSION}. Upgrade consweep."
        )
    return _Description.model_validate(stored)


def _group(group: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    prefix = f"{group}/"
    return {name.removeprefix(prefix): t for name, t in tensors.items() if name.startswith(prefix)}
