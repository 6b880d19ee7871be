"""The saved detector: one safetensors file, with no pickle."""

import copy
import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
from pydantic import BaseModel
from safetensors.torch import load

from training.answer.answers import Answers
from training.answer.model_file import FORMAT_VERSION, group_of, header_of, to_file
from training.core.devices import best_device
from training.core.errors import InputError
from training.core.files import reading
from training.data.options import ReadOptions
from training.data.readers.reading import as_inputs, is_path, open_source
from training.data.source import ImageItem, Request, Source
from training.detection.annotations import upright_size
from training.detection.boxes import SCHEMA, box_columns
from training.detection.canvas import Canvas
from training.detection.network import DetectionNetwork, NetworkShape
from training.networks.encoders import Architecture, Encoder
from training.networks.inference import forward_in_batches
from training.networks.pretrained import Backbone, BackboneSpec

_ENCODER = "rcnn.backbone.encoder."


class _Description(BaseModel):
    format_version: int = FORMAT_VERSION
    task: str = "detect"
    canvas: Canvas
    classes: tuple[str, ...]
    shape: NetworkShape
    backbone: BackboneSpec | None
    encoder: Architecture | None


@dataclass(frozen=True)
class SavedDetector:
    """A StructuredModel."""

    schema: ClassVar[pa.Schema] = SCHEMA
    network: DetectionNetwork
    canvas: Canvas
    classes: tuple[str, ...]

    def to_bytes(self) -> bytes:
        encoder, weights = self.network.encoder, self.network.state_dict()
        spec, own = encoder[0].portable() if isinstance(encoder[0], Backbone) else (None, None)
        description = _Description(
            canvas=self.canvas,
            classes=self.classes,
            shape=self.network.shape,
            backbone=spec,
            encoder=encoder.architecture,
        )
        rest = {name: t for name, t in weights.items() if not name.startswith(_ENCODER)}
        return to_file(description, {"encoder": own or encoder.state_dict(), "detector": rest})

    @classmethod
    def from_bytes(cls, content: bytes, name: str) -> "SavedDetector":
        with reading(name, "a model"):
            tensors, described = load(content), _Description(**header_of(content, name))
            if described.backbone:
                backbone = Backbone.restore(described.backbone, group_of("encoder", tensors))
                encoder = Encoder(backbone, width=backbone.width)
            else:
                assert described.encoder is not None
                encoder = described.encoder.build(described.canvas.sample_shape)
                encoder.load_state_dict(group_of("encoder", tensors))
            network = DetectionNetwork(encoder, described.canvas.channels, described.shape)
            own = encoder.state_dict(prefix=_ENCODER)
            network.load_state_dict(own | group_of("detector", tensors))
        return cls(network, described.canvas, described.classes)

    def open(self, data: Any, options: dict[str, Any]) -> Source:
        inputs = as_inputs(data)
        inputs = inputs if any(map(is_path, inputs)) else [data]  # Images have no views.
        checked = ReadOptions.model_validate({"kind": "images", **options})
        source = open_source(inputs, Request(checked, for_prediction=True))
        if source.images is None:
            raise InputError(f"{source.name} holds vectors, but a detector takes images.")
        return source

    def answers(self, source: Source) -> Iterator[Answers]:
        assert source.images is not None
        device, items = best_device(), source.images()
        network = self.network if device.type == "cpu" else copy.deepcopy(self.network).to(device)
        start = 0
        for chunk in self.canvas.chunks(source):
            count = len(chunk.rows) + len(chunk.skipped)
            own, table = list(islice(items, count)), SCHEMA.empty_table()
            if len(chunk.rows):
                found = np.concatenate(list(forward_in_batches(network, chunk.x, device)))
                sizes = np.array([_size_of(own[row - start]) for row in chunk.rows])
                columns = box_columns(found, sizes, self.canvas, self.classes)
                ids = source.ids_at(chunk.rows[columns.pop("row")])
                table = pa.table({"id": ids, **columns}, SCHEMA)
            start += count
            yield Answers(table, start, chunk.skipped)


def _size_of(item: ImageItem) -> tuple[int, int]:
    if isinstance(item, np.ndarray):
        return item.shape[1], item.shape[0]
    return upright_size(io.BytesIO(item) if isinstance(item, bytes) else item)
