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
    """Each member's values of the searched settings, moved into their ranges. It may lack some."""
    kind = "images" if problem.kind.traits.are_images else "vectors"
    members = portfolios().get(space.implementation, {}).get(kind, [])
    return list(filter(None, (_within(space, member) for member in members)))


def _within(space: Space, member: dict[str, Any]) -> dict[str, Any]:
    searched = ((name, value) for name, value in member.items() if name in space.search)
    nearest = {name: space.search[name].nearest(value) for name, value in searched}
    return {
        name: round(value) if space.type_of(name) is int else value
        for name, value in nearest.items()
        if value is not None
    }
