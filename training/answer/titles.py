"""A short title for each node of the tree, from the words or the conditions that set it apart."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from training.answer.cluster_profiles.conditions import Conditions
from training.answer.cluster_profiles.profile import Profile
from training.answer.stored_leaves import StoredLeaves

TERMS = 3
MAX_LETTERS = 80
MIN_GAIN = 0.03
"""In F1 score, for a further condition."""

MIN_ROWS_WITH_A_WORD = 2
WEAK_WORD = 0.15
"""A word that tells less than this share of what the best one does is left out."""


class Title(NamedTuple):
    text: str
    fit: float
    """How well it picks out the node's rows, as an F1 score."""


def level_titles(
    stored: StoredLeaves, groups: np.ndarray, parents: np.ndarray, fallbacks: Sequence[str]
) -> list[str]:
    """`groups` and `parents` have each leaf's node on this level and on the one above."""
    sizes = stored.leaves.sizes * (groups >= 0)
    is_own = groups == np.arange(len(fallbacks))[:, None]
    is_sibling = (parents == parents[is_own.argmax(axis=1), None]) & ~is_own
    # Together, a node's siblings count at least as much as all other nodes.
    siblings, strangers = is_sibling @ sizes, ~(is_own | is_sibling) @ sizes
    emphasis = np.sqrt(np.maximum(strangers / siblings.clip(min=1), 1))[:, None]
    others = np.where(is_sibling, emphasis, ~is_own / emphasis) * (sizes > 0)
    found = [
        _by_words(each, sizes, is_own, others) for each in stored.profiles if each.is_count.any()
    ]
    if stored.conditions:
        found.append(_by_conditions(stored.conditions, sizes, is_own, others))
    each_node = zip((Title(text, 0) for text in fallbacks), *found, strict=True)
    return [_short(max(titles, key=lambda title: title.fit).text) for titles in each_node]


def distinct(titles: Sequence[str], kept: Mapping[int, str]) -> list[str]:
    """The titles at the positions of `kept` are those. Any other that is taken gets a number."""
    taken, found = set(kept.values()), []
    for position, title in enumerate(titles):
        free = (
            each for n in count(1) if (each := f"{title} ({n})" if n > 1 else title) not in taken
        )
        found.append(kept.get(position) or next(free))
        taken.add(found[-1])
    return found


def _short(text: str) -> str:
    """Whole terms are dropped, so that no number is cut short."""
    while len(text) > MAX_LETTERS and ", " in text:
        text = text.rpartition(", ")[0]
    return text if len(text) <= MAX_LETTERS else f"…{text[1 - MAX_LETTERS :]}"


def _by_words(
    profile: Profile, sizes: np.ndarray, is_own: np.ndarray, others: np.ndarray
) -> Iterator[Title]:
    """A word tells by its term of the KL divergence: common here, and commoner than elsewhere."""
    sums, rows, other_rows = (
        np.asarray(profile.sums, np.float32).clip(min=0),
        is_own @ sizes,
        others @ sizes,
    )
    here, elsewhere = is_own.astype(np.float32) @ sums, others.astype(np.float32) @ sums
    shares, other_shares = (
        here / rows[:, None].clip(min=1),
        (elsewhere + 1) / (other_rows[:, None] + 1),
    )
    scores = shares * np.log((shares + 1e-9) / other_shares) * (1 - other_shares.clip(max=0.9))
    scores[here < np.minimum(rows, MIN_ROWS_WITH_A_WORD)[:, None]] = 0
    for node, own in enumerate(scores):
        best = np.argsort(-own, kind="stable")[: 3 * TERMS]
        best = best[own[best] > max(WEAK_WORD * own[best[0]], 0)]
        words = _phrases([str(name).strip("“”") for name in profile.names[best]])
        hits, misses = (each[node, best[:TERMS]].sum() for each in (here, elsewhere))
        yield Title(", ".join(words[:TERMS]), 2 * hits / (hits + misses + max(hits, rows[node], 1)))


def _phrases(words: list[str]) -> list[str]:
    """A script without spaces is counted in pairs of characters. Overlapping pairs are joined."""
    found: list[str] = []
    for word in words:
        is_pair = len(word) == 2 and word[0] >= "\u0e00"
        ends = [n for n, own in enumerate(found) if is_pair and own[-1] == word[0]]
        starts = [n for n, own in enumerate(found) if is_pair and own[0] == word[1]]
        if ends and starts and ends[0] != starts[0]:
            found[ends[0]] += found[starts[0]]
            del found[starts[0]]
        elif ends:
            found[ends[0]] += word[1]
        elif starts:
            found[starts[0]] = word[0] + found[starts[0]]
        elif not any(len(own) > 3 and own[:-1] in (word[:-1], word[:-2], word) for own in found):
            found.append(word)  # And not another form of a word that is there.
    return found


def _by_conditions(
    conditions: Conditions, sizes: np.ndarray, is_own: np.ndarray, others: np.ndarray
) -> Iterator[Title]:
    """Each step adds the condition that raises the F1 score most.

    Within a leaf, the features are taken as independent.
    """
    above = (conditions.counts / sizes.clip(min=1)[:, None]).astype(np.float32)
    shares, width = np.hstack([above, 1 - above]), above.shape[1]
    inside, outside = (is_own * sizes).astype(np.float32), (others * sizes).astype(np.float32)
    rows, nodes = inside.sum(axis=1, keepdims=True), np.arange(len(inside))
    fits, chosen = np.zeros(len(nodes)), np.full((len(nodes), TERMS), -1)
    sides = np.concatenate([2 * conditions.columns, 2 * conditions.columns + 1])
    is_open = np.ones((len(nodes), 2 * width), bool)
    for step in range(TERMS):
        hits = inside @ shares
        scores = is_open * 2 * hits / (hits + outside @ shares + rows + 1e-9)
        best = _middle_of_the_best(scores, sides)
        gains = scores[nodes, best] > fits + (MIN_GAIN if step else 0)
        chosen[gains, step], fits[gains] = best[gains], scores[nodes, best][gains]
        is_open &= gains[:, None] & (sides != sides[best, None])
        inside, outside = inside * shares[:, best].T, outside * shares[:, best].T
    for own, fit in zip(chosen, fits, strict=True):
        yield Title(conditions.in_words([(n % width, n < width) for n in own if n >= 0]), fit)


def _middle_of_the_best(scores: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Of thresholds that part the rows equally well, the middle one lies deepest in the gap."""
    best = scores.argmax(axis=1)
    ties = (scores >= scores.max(axis=1, keepdims=True) - 1e-6) & (sides == sides[best, None])
    return (2 * ties.cumsum(axis=1) >= ties.sum(axis=1, keepdims=True)).argmax(axis=1)
