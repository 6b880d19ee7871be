"""Opens pickled models of formats 1 and 2, which name the classes that they are made of."""

import sys
from dataclasses import asdict, replace
from importlib import import_module
from typing import Any

from training.data.embedding.reduction import SPACED_WORD
from training.data.options import ReadOptions
from training.migrations.models import upgraded

_MOVED = {
    "data.columns": "data.tables.columns",
    "data.dataset": "core.dataset",
    "data.images.framing": "networks.framing",
    "data.scaling": "data.prepare.scaling",
    "data.vectors": "data.tables.vectors",
    "encoders": "networks.encoders",
    "gradients": "networks.hog",
    "model.parts": "answer.parts",
    "model.predictor": "answer.predictor",
    "model.structured": "answer.table_model",
    "model.support": "answer.support",
    "preprocessing": "data.prepare.preprocessing",
    "pretrained": "networks.pretrained",
    "rescaling": "data.prepare.rescaling",
}


def add_old_module_names() -> None:
    for old, new in _MOVED.items():
        sys.modules[f"training.{old}"] = import_module(f"training.{new}")
    layout = import_module("training.data.images.layout").ImageLayout
    vars(import_module("training.data.images"))["ImageLayout"] = layout
    import_module("training.answer.parts").Parts.__setstate__ = _set_upgraded_state


def _set_upgraded_state(parts: Any, state: dict[str, Any]) -> None:
    vars(parts).update(state, preprocessing=_upgraded_preprocessing(state["preprocessing"]))


def _upgraded_preprocessing(old: Any) -> Any:
    """It gets its schema as the model's file would."""
    if "schema" in vars(old):
        return old
    for each in old.embedded:
        if each.embedder.kind == "words":
            each.embedder._pattern = SPACED_WORD
    described = upgraded(
        {
            "options": vars(old.options),
            "layout": old.layout.model_dump(),
            "scaling": old.scaling and old.scaling.model_dump(),
            "id_columns": old.id_columns,
            "embedders": [{"origin": asdict(each.origin)} for each in old.embedded],
        }
    )
    options, layout = ReadOptions(**described["options"]), type(old.layout)(**described["layout"])
    return replace(old, options=options, layout=layout, schema=described["data_schema"])
