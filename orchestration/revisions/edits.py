"""Renames, merges and splits clusters. They need only what the sweep has stored."""

import numpy as np
import pyarrow as pa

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
        self.answer, self.hints = answer, hints
        self.assignments = predictions["cluster"].to_numpy().copy()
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
        kept, called = numbers[0], listed(map(self._called, numbers))
        old_names = [self.grouping.names.pop(number, None) for number in numbers]
        for number in numbers:
            self.revision.names.pop(number, None)
        if name := next(filter(None, old_names), None):
            self._replace_names(old_names, name)
            self.grouping.names[kept] = self.revision.names[kept] = name
        self._replace_names([cluster_name(n, None) for n in numbers[1:]], cluster_name(kept, name))
        self.assignments[np.isin(self.assignments, numbers)] = kept
        self.grouping.clusters = [kept if n in numbers else n for n in self.grouping.clusters]
        self._note_regrouped(numbers)
        return f"Merged {called} into {self._called(kept)}, with {self._size(kept)}."

    def split(self, choice: Choice, *, into: int = 2) -> str:
        number, predictions = self._number_of(choice), self.answer.tables["predictions"]
        if not isinstance(into, int | np.integer) or into < 2:
            raise InputError(f"--into {into}: give a whole number. A split has at least two parts.")
        if self.answer.leaves is None:
            raise InputError("This answer has no leaves to split by. The same `run` adds them.")
        leaves, is_own = predictions["leaf"].to_numpy(), self.assignments == number
        is_hinted = predictions["hint"].is_valid().to_numpy()
        own = np.unique(leaves[is_own & ~is_hinted])
        own = own[np.array(self.grouping.clusters)[own] == number]
        if len(own) < into:
            most = f"at most {len(own)} parts" if len(own) > 1 else "no further parts"
            raise InputError(
                f"Cannot split {self._called(number)} into {into}: apart from any hinted rows, it "
                f"has {most}."
            )
        parts = self.answer.leaves.leaves.divided(own, into)
        # The name stays with its hints.
        parts.sort(key=lambda part: -(np.isin(leaves, part) & is_own & is_hinted).sum())
        numbers = [number, *range(self.grouping.columns, self.grouping.columns + into - 1)]
        for part, new in zip(parts[1:], numbers[1:], strict=True):
            self.assignments[np.isin(leaves, part) & is_own & ~is_hinted] = new
            for leaf in part:
                self.grouping.clusters[leaf] = new
        self.grouping.columns = self.revision.clusters = numbers[-1] + 1
        self._note_regrouped(numbers)
        left = self._leave_hints_behind(np.concatenate(parts[1:]))
        made = listed(f"{self._called(n)} with {self._size(n)}" for n in numbers)
        stay = f" {counted(left, 'hinted row')} of the new part(s) kept the name." if left else ""
        return f"Split {self._called(number)} into {made}.{stay}"

    def _leave_hints_behind(self, moved_leaves: np.ndarray) -> int:
        """Such a hint still holds for its row. Learning from it would undo the split."""
        is_moved = np.isin(self.answer.trained["leaf"].to_numpy(), moved_leaves)
        self.hints = [h._replace(role="own row") if is_moved[h.sample] else h for h in self.hints]
        return sum(is_moved[hint.sample] for hint in self.hints)

    def _note_regrouped(self, numbers: list[int]) -> None:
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


def _checked_name(name: str) -> str:
    name = "" if name is None else str(name).strip()
    if not Missing().among_labels(pa.chunked_array([[name]]))[0].is_valid:
        raise InputError(f"'{name}' cannot be a name: in a file of hints it means no label.")
    if len(name) > MAX_NAME_LETTERS or len(name.splitlines()) > 1:
        raise InputError(f"A name must be one line of at most {MAX_NAME_LETTERS} characters.")
    return name
