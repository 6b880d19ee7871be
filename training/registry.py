"""The methods that a sweep file can name, and their tasks."""

import inspect
from functools import cache
from typing import Any

from training.answer.task import Task
from training.answer.tasks import Classification, Representation
from training.core.errors import InputError, listing, near_miss
from training.core.plugins import is_reference, load_object
from training.core.settings import MethodSettings, TrainingSettings
from training.detection.method import Detector
from training.detection.task import Detection
from training.learning.methods.act import ACT
from training.learning.methods.base import BaseMethod, Method
from training.learning.methods.baselines import BYOL, BarlowTwins, HaoChen, SimCLR, SwAV
from training.learning.methods.classical import Hierarchy, KMeans, Mixture, Spectral
from training.learning.methods.concurl import ConCURL
from training.learning.methods.protocol import PROTOCOL
from training.learning.methods.prototypes import ConCURLPrototypes
from training.learning.methods.score import SCoRe
from training.learning.methods.wrapped import is_wrappable, wrapped

METHODS: dict[str, type[BaseMethod]] = {
    "concurl": ConCURL,
    "concurl_prototypes": ConCURLPrototypes,
    "act": ACT,
    "protocol": PROTOCOL,
    "score": SCoRe,
    "detector": Detector,
    "kmeans": KMeans,
    "gaussian_mixture": Mixture,
    "spectral": Spectral,
    "hierarchy": Hierarchy,
    "barlow_twins": BarlowTwins,
    "haochen": HaoChen,
    "simclr": SimCLR,
    "byol": BYOL,
    "swav": SwAV,
}
TASKS: dict[str, Task] = {
    task.name: task for task in (Task(), Representation(), Classification(), Detection())
}


def task_of(method: BaseMethod | type[BaseMethod]) -> Task:
    return TASKS[method.task_key()]


def method_class(name: str) -> type[BaseMethod]:
    """Find a method by its name here, or a user's own by `module:Class`."""
    if name in METHODS:
        return METHODS[name]
    if not is_reference(name):
        raise InputError(
            f"methods: unknown method '{name}'.{near_miss(name, METHODS)} "
            f"Allowed: {listing(METHODS)}, or your own module:name."
        )
    found: Any = load_object(name)
    if is_wrappable(found):
        return wrapped(name, found)
    if not (inspect.isclass(found) and issubclass(found, Method)):
        raise InputError(
            f"{name} must be a subclass of Method, a function, or a class with `fit_predict`."
        )
    if inspect.isabstract(found):
        raise InputError(f"{name} must define {listing(sorted(found.__abstractmethods__))}.")
    return found


def accepted_settings(name: str) -> type[MethodSettings]:
    """A method that only fits ignores the loop's settings, which released sweep files give it."""
    own = method_class(name).Settings
    return own if issubclass(own, TrainingSettings) else _with_loop_settings(own)


@cache
def _with_loop_settings(own: type[MethodSettings]) -> type[MethodSettings]:
    return type(own.__name__, (own, TrainingSettings), {"__module__": own.__module__})
