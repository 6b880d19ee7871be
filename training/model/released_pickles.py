"""Lets a pickle of a Model from the first release find its classes, which have moved since."""

import sys
from importlib import import_module

_MOVED = {
    "training.data.columns": "training.data.tables.columns",
    "training.data.scaling": "training.data.prepare.scaling",
    "training.data.vectors": "training.data.tables.vectors",
    "training.encoders": "training.networks.encoders",
    "training.gradients": "training.networks.hog",
    "training.preprocessing": "training.data.prepare.preprocessing",
    "training.pretrained": "training.networks.pretrained",
    "training.rescaling": "training.data.prepare.rescaling",
}


def add_aliases() -> None:
    sys.modules.update({old: import_module(new) for old, new in _MOVED.items()})
    layout = import_module("training.data.images.layout").ImageLayout
    vars(import_module("training.data.images"))["ImageLayout"] = layout
