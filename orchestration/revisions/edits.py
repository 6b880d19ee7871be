"""The edits of an answer's clusters. They need only what the sweep has stored."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from orchestration.earlier import KeptHint, spelling_key
from orchestration.revisions.answer import Answer
from results.tables.words import cluster_name, counted, listed
from training.answer.model_file import grouping_of
from training.core.errors import InputError, listing, near_miss
from training.data.missing import Missing

Choice = int | str
"""A cluster's number or its name."""

MAX_NAME_LETTERS = 200


class Draft:
    """An answer's clusters, as an edit changes them. Each edit returns what it has done."""

    def __init__(self, answer: Answer, hints: list[KeptHint]) -> None:
        predictions, clusters = answer.tables["predictions"], answer.tables["clusters"].to_pylist()
        assert answer.leaves is not None
        self.answer, self.hints, self.stored = answer, hints, answer.leaves
        self.assignments = predictions["cluster"].to_numpy().copy()
        self.leaves = predictions["leaf"].to_numpy().copy()
        self.is_hinted = predictions["hint"].is_valid().to_numpy()
        self.revision = answer.revision.model_copy(deep=True)
        self.grouping = grouping_of(answer.model)
        self.grouping.names = {row["cluster"]: row["label"] for row in clusters if row["label"]}
        self.regrouped: set[int] = set()
        """The clusters whose rows have changed."""

    def rename(self, choice: Choice, name: str) -> str:
        number, name = self._number_of(choice), _checked_name(name)
        names, was = self.grouping.names, self._called(number)
        if names.get(number) == name:
            raise InputError(f"That is the name of {was} already.")
        for other in (
            n for n in names if n != number and spelling_key(names[n]) == spelling_key(name)
        ):
            return f"{self.merge(other, number)} Two clusters with one name are one."
        self._replace_names([names.get(number)], name)
        names[number] = self.revision.names[number] = name
        return f"Renamed {was} to '{name}'."

    def merge(self, *choices: Choice) -> str:
        numbers = list(dict.fromkeys(map(self._number_of, choices)))
        if len(numbers) < 2:
            raise InputError("merge: give at least two different clusters.")
        if len(numbers) == len(np.unique(self.assignments)):
            raise InputError("merge: that would leave only one cluster.")
        called, before = listed(map(self._called, numbers)), np.array(self.grouping.clusters)
        self._join(numbers, next(filter(None, map(self.grouping.names.get, numbers)), None))
        self._let_the_tree_follow(before)
        return f"Merged {called} into {self._called(numbers[0])}, with {self._size(numbers[0])}."

    def split(self, choice: Choice, *, into: int = 2) -> str:
        number, before = self._number_of(choice), np.array(self.grouping.clusters)
        if not isinstance(into, int | np.integer) or into < 2:
            raise InputError(f"--into {into}: give a whole number. A split has at least two parts.")
        if len(own := self._free_leaves(number)) < into:
            most = f"at most {len(own)} parts" if len(own) > 1 else "no further parts"
            advice = "" if self.stored.sample else " The same `run` adds finer ones."
            raise InputError(
                f"Cannot split {self._called(number)} into {into}: apart from any hinted rows, it "
                f"has {most}.{advice}"
            )
        numbers, left = self._divide(
            number, self.stored.tree.divided(self.stored.leaves, own, into)
        )
        self._let_the_tree_follow(before)
        made = listed(f"{self._called(n)} with {self._size(n)}" for n in numbers)
        return f"Split {self._called(number)} into {made}.{_about_hints(left)}"

    def level(self, choice: Choice) -> str:
        """The tree stays as it is, so that its levels keep their numbers."""
        tree, clusters = self.stored.tree, np.array(self.grouping.clusters)
        levels = {str(number): groups for number, groups in enumerate(tree.levels, 1)}
        if (groups := levels.get(str(choice).strip())) is None:
            known = (
                f"{number} ({count:,} clusters)" for number, count in enumerate(tree.counts, 1)
            )
            raise InputError(f"There is no level '{choice}'. There are: {listed(known)}.")
        left, sizes = 0, np.bincount(self.assignments)
        for group in range(groups.max() + 1):
            numbers = sorted(set(clusters[groups == group].tolist()), key=lambda n: -sizes[n])
            if numbers[1:]:
                self._join(numbers, _joint_name([self.grouping.names.get(n) for n in numbers]))
        for number in np.unique(self.assignments).tolist():
            own = self._free_leaves(number)
            if len(parts := [own[groups[own] == group] for group in np.unique(groups[own])]) > 1:
                parts.sort(key=lambda part: -self.stored.leaves.sizes[part].sum())
                left += self._divide(number, parts)[1]
        self._drop_empty_leaves()
        count = counted(len(np.unique(self.assignments)), "cluster")
        return f"Took level {choice}, with {count}.{_about_hints(left)}"

    def is_new(self, number: int) -> bool:
        """Whether its rows were all in clusters that an update proposed."""
        clusters = self.answer.tables["clusters"]
        proposed = clusters.filter(clusters["is_new"])["cluster"].to_numpy()
        before = self.answer.tables["predictions"]["cluster"].to_numpy()
        return bool(len(proposed) and np.isin(before[self.assignments == number], proposed).all())

    def _join(self, numbers: list[int], name: str | None) -> None:
        kept = numbers[0]
        old_names = [self.grouping.names.pop(number, None) for number in numbers]
        for number in numbers:
            self.revision.names.pop(number, None)
        if name:
            self._replace_names(old_names, name)
            self.grouping.names[kept] = self.revision.names[kept] = name
        self._replace_names([cluster_name(n, None) for n in numbers[1:]], cluster_name(kept, name))
        self.assignments[np.isin(self.assignments, numbers)] = kept
        self.grouping.clusters = [kept if n in numbers else n for n in self.grouping.clusters]
        self.note_regrouped(numbers)

    def _free_leaves(self, number: int) -> np.ndarray:
        """A cluster's leaves that hold a training row without a hint."""
        own = np.unique(self.leaves[(self.assignments == number) & ~self.is_hinted])
        return np.intersect1d(own, self.stored.tree.living)

    def _divide(self, number: int, parts: list[np.ndarray]) -> tuple[list[int], int]:
        """Return the parts' numbers, and how many hinted rows stayed behind with their name."""
        is_hinted = (self.assignments == number) & self.is_hinted
        parts = sorted(parts, key=lambda part: -np.isin(self.leaves[is_hinted], part).sum())
        numbers = [number, *range(self.grouping.columns, self.grouping.columns + len(parts) - 1)]
        clusters = np.array(self.grouping.clusters)
        for part, new in zip(parts, numbers, strict=True):
            clusters[part] = new
        left = self._leave_hints_behind(np.concatenate(parts[1:]))
        for row in np.flatnonzero(is_hinted & ~np.isin(self.leaves, parts[0])):
            self.leaves[row] = self.stored.leaves.closest(self.leaves[row], parts[0])
        self.assignments, self.grouping.clusters = clusters[self.leaves], clusters.tolist()
        self.grouping.columns = self.revision.clusters = numbers[-1] + 1
        self.note_regrouped(numbers)
        return numbers, left

    def _let_the_tree_follow(self, before: np.ndarray) -> None:
        after, stored = np.array(self.grouping.clusters), self.stored
        self.stored = replace(
            stored, tree=stored.tree.following(before, after, stored.leaves.sizes)
        )
        self._drop_empty_leaves()

    def _drop_empty_leaves(self) -> None:
        is_trained = pc.equal(self.answer.tables["predictions"]["split"], "train").to_numpy()
        sizes = np.bincount(self.leaves[is_trained], minlength=len(self.grouping.clusters))
        self.stored = replace(self.stored, tree=self.stored.tree.without(sizes == 0))

    def _leave_hints_behind(self, moved_leaves: np.ndarray) -> int:
        """Such a hint still holds for its row. Learning from it would undo the split."""
        is_moved = np.isin(self.answer.trained["leaf"].to_numpy(), moved_leaves)
        self.hints = [h._replace(role="own row") if is_moved[h.sample] else h for h in self.hints]
        return sum(is_moved[hint.sample] for hint in self.hints)

    def note_regrouped(self, numbers: list[int]) -> None:
        self.regrouped |= set(numbers)
        edited = {*self.revision.edited, *numbers}
        self.revision.edited = sorted(edited.intersection(np.unique(self.assignments).tolist()))

    def _replace_names(self, old: list[str | None], new: str) -> None:
        """In the hints, and for hints that still come with an old name."""
        self.hints = [h._replace(name=new) if h.meaning in old else h for h in self.hints]
        former = {
            key: new if now in old else now for key, now in self.revision.former_names.items()
        }
        self.revision.former_names = former | {spelling_key(name): new for name in old if name}

    def _number_of(self, choice: Choice) -> int:
        """A number comes before a name that looks like one."""
        numbers, names = np.unique(self.assignments).tolist(), self.grouping.names
        known = {cluster_name(n, None): n for n in numbers}
        known |= {spelling_key(name): n for n, name in names.items()} | {str(n): n for n in numbers}
        if (number := known.get(spelling_key(str(choice).strip()))) is None:
            shown = (f"{n} ({names[n]})" if n in names else n for n in numbers)
            raise InputError(
                f"There is no cluster '{choice}'.{near_miss(str(choice), names.values())} There "
                f"are: {listing(shown, 30)}."
            )
        return number

    def _called(self, number: int) -> str:
        name = self.grouping.names.get(number)
        return cluster_name(number, None) + (f" ('{name}')" if name else "")

    def _size(self, number: int) -> str:
        return counted(int((self.assignments == number).sum()), "sample")


def _about_hints(left: int) -> str:
    return f" {counted(left, 'hinted row')} of the new part(s) kept the name." if left else ""


def _joint_name(names: list[str | None]) -> str | None:
    """One part's name would be wrong for the whole."""
    given = list(filter(None, names))
    joint = " + ".join(given if len(given) == len(names) else [*given, "others"])
    return joint[:MAX_NAME_LETTERS] if given else None


def _checked_name(name: str) -> str:
    name = "" if name is None else str(name).strip()
    if not Missing().among_labels(pa.chunked_array([[name]]))[0].is_valid:
        raise InputError(f"'{name}' cannot be a name: in a file of hints it means no label.")
    if len(name) > MAX_NAME_LETTERS or len(name.splitlines()) > 1:
        raise InputError(f"A name must be one line of at most {MAX_NAME_LETTERS} characters.")
    return name
