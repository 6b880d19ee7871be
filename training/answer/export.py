"""A model as ONNX."""

import contextlib
import json
import logging
import warnings
from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor, nn

from training.answer.network import AnswerNetwork
from training.answer.parts import Parts
from training.core.errors import InputError
from training.data.images.layout import ImageLayout
from training.data.tables.vectors import VectorLayout

INPUT = "input"
OUTPUTS = ("cluster", "probabilities", "embedding")


class _Graph(nn.Module):
    """Takes samples in the units of the training data, so that scaling is part of the file."""

    low: Tensor
    high: Tensor
    offsets: Tensor

    def __init__(self, parts: Parts) -> None:
        super().__init__()
        self.preparing = nn.Sequential(*replace(parts.preprocessing, rescale=None).layers())
        self.answering = AnswerNetwork(parts)
        layout = parts.preprocessing.layout
        self._takes_images = isinstance(layout, ImageLayout)
        self._has_offsets = isinstance(layout, VectorLayout) and bool(layout.offsets.any())
        if isinstance(layout, ImageLayout):
            self.register_buffer("low", torch.tensor(layout.low).view(-1, 1, 1))
            self.register_buffer("high", torch.tensor(layout.high).view(-1, 1, 1))
        else:
            self.register_buffer("offsets", torch.tensor(layout.offsets))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        if self._takes_images:
            x = ((x - self.low) / (self.high - self.low)).clamp(0, 1)
        else:
            x = (x.double() - self.offsets).float() if self._has_offsets else x
        return self.answering.answer(self.preparing(x))[:3]


def to_onnx(parts: Parts) -> bytes:
    layout = parts.preprocessing.layout
    if parts.preprocessing.embedded:
        raise InputError(
            "A model of text or of a reduced sparse matrix cannot be exported to ONNX. Use "
            "`consweep predict`, or consweep.load in Python."
        )
    with _quiet_exporter():
        program = torch.onnx.export(
            _Graph(parts).cpu().eval(),
            (torch.zeros(2, *layout.sample_shape),),
            input_names=[INPUT],
            output_names=OUTPUTS,
            dynamic_shapes=[{0: torch.export.Dim("samples")}],
            verbose=False,
        )
    assert program is not None
    if isinstance(layout, VectorLayout):
        names = [name for view in layout.views for name in view.feature_names]
        program.model.metadata_props["features"] = json.dumps(names)
    else:
        program.model.metadata_props["value_range"] = json.dumps([layout.low, layout.high])
    if parts.classes:
        program.model.metadata_props["classes"] = json.dumps(parts.classes)
    if parts.grouping and parts.grouping.names:
        program.model.metadata_props["names"] = json.dumps(parts.grouping.names)
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with paths of this machine.
    return program.model_proto.SerializeToString()


def is_exported_model(content: bytes) -> bool:
    """Whether it has the names that `to_onnx` writes."""
    has_metadata = b"value_range" in content or b"features" in content
    return has_metadata and all(name.encode() in content for name in OUTPUTS)


@contextlib.contextmanager
def _quiet_exporter() -> Iterator[None]:
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
