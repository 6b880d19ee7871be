"""Keeps work under way while the results of earlier work are used."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")


def ahead(items: Iterable[Item], count: int) -> Iterator[Item]:
    """Yield `items` in order, having already taken the next `count` of them."""
    taken: deque[Item] = deque()
    for item in items:
        taken.append(item)
        if len(taken) > count:
            yield taken.popleft()
    yield from taken


def batched(items: Iterable[Item], count: int) -> Iterator[list[Item]]:
    left = iter(items)
    while batch := list(islice(left, count)):
        yield batch
