"""Settings that did well on other data, to try before any draw (Feurer et al., 2022).

benchmarks/make_portfolios.py chooses them.
"""

import json
from functools import cache
from pathlib import Path
from typing import Any

from search_spaces.space import Space
from training.core.dataset import Problem

FILE = Path(__file__).with_name("portfolios.json")

Portfolios = dict[str, dict[str, list[dict[str, Any]]]]
"""By method and by kind of data, the most useful first."""


@cache
def portfolios() -> Portfolios:
    return json.loads(FILE.read_bytes())


def portfolio_for(space: Space, problem: Problem) -> list[dict[str, Any]]:
    """Each member's searched settings, moved into their ranges. The others are the defaults."""
    kind = "images" if problem.kind.traits.are_images else "vectors"
    members = portfolios().get(space.implementation, {}).get(kind, [])
    return [_within(space, member) for member in members if member.keys() & space.search.keys()]


def _within(space: Space, member: dict[str, Any]) -> dict[str, Any]:
    values = {}
    for name, distribution in space.search.items():
        default = space.defaults[name]
        value = distribution.nearest(member.get(name, default), default)
        values[name] = round(value) if value and space.type_of(name) is int else value
    return space.drawn_from(values)
