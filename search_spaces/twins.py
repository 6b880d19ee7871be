"""Finds the cells of a grid whose trials cannot differ, so that they are trained once."""

import json
from collections.abc import Sequence
from typing import Any

from search_spaces.section import fields_of
from search_spaces.space import Space
from search_spaces.sweep import Condition, Sweep


def originals(conditions: Sequence[Condition]) -> dict[int, int]:
    """For each condition that repeats an earlier one, the number of the first."""
    firsts: dict[str, int] = {}
    found = {each.number: firsts.setdefault(_signature(each), each.number) for each in conditions}
    return {number: first for number, first in found.items() if number != first}


def trained_conditions(sweep: Sweep) -> list[Condition]:
    copies = originals(sweep.conditions)
    return [condition for condition in sweep.conditions if condition.number not in copies]


def _signature(condition: Condition) -> str:
    spaces = {name: _effective(space) for name, space in condition.spaces.items()}
    data = condition.data.model_dump(mode="json")
    return json.dumps([data, condition.seed, spaces], sort_keys=True, default=str)


def _effective(space: Space) -> dict[str, Any]:
    used = fields_of(space.method_class.Settings).keys() - space.idle_settings
    return {name: value for name, value in space.fixed.items() if name in used}
