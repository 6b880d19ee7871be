"""What a model is made of, and how it is stored: one safetensors file, with no pickle."""

from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import BaseModel, Field
from safetensors.torch import load
from torch import Tensor, nn

from training.answer.grouping import Grouping
from training.answer.model_file import FORMAT_VERSION, LEAF_CENTRES, group_of, header_of, to_file
from training.answer.support import Support
from training.core.files import reading
from training.data.embedding.factory import StoredEmbedder
from training.data.options import ReadOptions
from training.data.prepare.collecting import Layout
from training.data.prepare.preprocessing import Preprocessing
from training.data.prepare.rescaling import unfitted
from training.data.prepare.scaling import Scaling
from training.data.schema import Schema
from training.networks.encoders import Architecture, Encoder
from training.networks.pretrained import Backbone, BackboneSpec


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
    data_schema: Schema
    classes: tuple[str, ...] | None = None
    embedders: list[StoredEmbedder] = []
    smoothing: float = 0.0
    grouping: Grouping | None = None


@dataclass(frozen=True)
class Parts:
    """A model's preprocessing, encoder and head."""

    preprocessing: Preprocessing
    encoder: Encoder
    head: nn.Linear
    classes: tuple[str, ...] | None = None
    """The label that each output stands for, if it is a classifier."""

    support: Support | None = None
    smoothing: float = 0.0
    """The share of the probability that is spread evenly over the head's outputs."""

    grouping: Grouping | None = None
    leaf_centres: Tensor | None = None

    def to_bytes(self) -> bytes:
        finetuned = self.encoder[0] if isinstance(self.encoder[0], Backbone) else None
        backbone = finetuned or self.preprocessing.frozen
        backbone_spec, backbone_weights = backbone.portable() if backbone else (None, {})
        rescale = self.preprocessing.rescale
        embedders = [StoredEmbedder.of(view) for view in self.preprocessing.embedded]
        description = _Description(
            options=self.preprocessing.options,
            layout=self.preprocessing.layout,
            backbone=backbone_spec,
            scaling=self.preprocessing.scaling,
            rescaling=rescale.name if rescale else None,
            encoder=self.encoder.architecture,
            clusters=self.head.out_features,
            data_schema=self.preprocessing.schema,
            classes=self.classes,
            embedders=[stored for stored, _ in embedders],
            smoothing=self.smoothing,
            grouping=self.grouping,
        )
        groups = {
            "backbone": backbone_weights,
            "rescale": rescale.state_dict() if rescale else {},
            "encoder": {} if finetuned else self.encoder.state_dict(),
            "head": self.head.state_dict(),
            "leaves": {} if self.leaf_centres is None else {"centres": self.leaf_centres},
            "support": self.support.state_dict() if self.support else {},
            **{f"embedder{number}": own for number, (_, own) in enumerate(embedders)},
        }
        return to_file(description, groups)

    @classmethod
    def from_bytes(cls, content: bytes, name: str) -> "Parts":
        with reading(name, "a model"):
            tensors = load(content)
            described = _Description(**header_of(content, name))
            backbone = None
            if described.backbone:
                backbone = Backbone.restore(described.backbone, group_of("backbone", tensors))
            frozen = backbone if described.encoder else None
            embedded = tuple(
                stored.restored(group_of(f"embedder{number}", tensors))
                for number, stored in enumerate(described.embedders)
            )
            preprocessing = Preprocessing(
                described.options,
                described.layout,
                frozen,
                described.scaling,
                described.data_schema,
                embedded=embedded,
            )
            if described.rescaling:
                shapes = (preprocessing.sample_shape, preprocessing.view_widths)
                rescale = unfitted(described.rescaling, *shapes)
                rescale.load_state_dict(group_of("rescale", tensors))
                preprocessing = replace(preprocessing, rescale=rescale)
            if described.encoder:
                encoder = described.encoder.build(preprocessing.sample_shape)
                encoder.load_state_dict(group_of("encoder", tensors))
            else:
                assert backbone is not None
                encoder = Encoder(backbone, width=backbone.width)
            head = nn.Linear(encoder.width, described.clusters)
            head.load_state_dict(group_of("head", tensors))
            support = Support(buffers) if (buffers := group_of("support", tensors)) else None
        return cls(
            preprocessing,
            encoder,
            head,
            described.classes,
            support,
            described.smoothing,
            described.grouping,
            tensors.get(LEAF_CENTRES),
        )
