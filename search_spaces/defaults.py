"""The defaults and the preset that a sweep began with. It keeps them if a release changes them."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel

from search_spaces.documents import Document, flattened, preset_names, read_document
from search_spaces.schema import SweepFile
from search_spaces.section import defaults_of
from training.core.dataset import DataKind
from training.core.settings import TrainingSettings
from training.migrations.settings import upgraded_settings
from training.registry import TASKS, accepted_settings

_INHERITED = "*"


def sweep_name(preset: str) -> str:
    return preset.replace("/", "-")


class Defaults(BaseModel):
    """Default values by their place. The manifest records them."""

    keys: dict[str, Any] = {}
    """Of the sweep file, by dotted key."""

    objectives: dict[str, str] = {}
    """What `objective: auto` stands for: by task with labels, and by kind of data without."""

    settings: dict[str, dict[str, Any]] = {}
    """By method. Under `*` are those that a method without an entry inherits."""

    presets: dict[str, Document] = {}

    @classmethod
    def today(cls, recorded: "Defaults | None" = None) -> "Defaults":
        """This release's, wherever `recorded` has none."""
        recorded = recorded or cls()
        objectives = {kind.value: kind.traits.objective for kind in DataKind}
        objectives |= {n: t.labelled_objective for n, t in TASKS.items() if t.labelled_objective}
        keys, objectives = _keys_today() | recorded.keys, objectives | recorded.objectives
        return recorded.model_copy(update={"keys": keys, "objectives": objectives})

    def preset(self, name: str) -> Document:
        return self.presets.get(name) or read_document(name)

    def of_method(self, implementation: str) -> dict[str, Any]:
        settings = accepted_settings(implementation)
        today, base = defaults_of(settings), defaults_of(TrainingSettings)
        inherited = self.settings.get(_INHERITED, {})
        recorded = self.settings.get(implementation) or {
            name: value for name, value in inherited.items() if today.get(name) == base.get(name)
        }
        recorded = upgraded_settings(settings, recorded) if recorded else {}
        return {name: recorded.get(name, value) for name, value in today.items()}

    def filled_in(self, document: Document) -> Document:
        """Write into `document` each default that has changed since, where it gives no value."""
        for key in (key for key, value in _keys_today().items() if value != self.keys[key]):
            section, _, name = key.rpartition(".")
            if section and document.get(section) in (None, True):
                document[section] = {}
            if isinstance(holder := document[section] if section else document, dict):
                holder.setdefault(name, self.keys[key])
        return document

    def used_by(self, name: str, implementations: Iterable[str]) -> "Defaults":
        """What to record. A submitted preset arrives as a file, so it is known by its name."""
        settings = {each: self.of_method(each) for each in implementations}
        presets = {each: self.preset(each) for each in preset_names() if sweep_name(each) == name}
        return self.model_copy(update={"settings": settings, "presets": presets})


def _keys_today() -> dict[str, Any]:
    least = SweepFile.model_validate({"data": {"path": "any"}, "methods": {"any": {}}})
    required: Any = {"methods": True, "data": {"path"}}
    return dict(flattened(least.model_dump(mode="json", exclude=required)))
