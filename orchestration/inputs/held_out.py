"""Reads the data that trials do not train on: validation, test and transfer."""

from dataclasses import dataclass
from typing import Any

from search_spaces.schema import DataSection, Transfer
from training.core.errors import InputError
from training.data.description import Description
from training.data.options import ReadOptions
from training.data.prepare.preparation import Preparer, Split, count_shared_samples
from training.data.prepare.preprocessing import Preprocessing
from training.data.readers.reading import as_inputs, open_source
from training.data.selection import Selection, of_classes
from training.data.source import Source

DEFAULT_VALIDATION = 0.2
TRANSFER_TEST_SHARE = 0.2

NEGLIGIBLE_SHARE = 0.01


@dataclass(frozen=True)
class InMemory:
    """Python objects that stand in for the sweep file's paths."""

    data: Any = None
    labels: Any = None
    test: Any = None
    test_labels: Any = None
    hints: Any = None


def inputs_of(paths: list[str], given: Any) -> list[Any]:
    return paths if given is None else as_inputs(given)


@dataclass(frozen=True)
class HeldOutReader:
    """Prepares the other splits with the training split's preprocessing."""

    preparer: Preparer
    preprocessing: Preprocessing
    description: Description
    """Gets what a user should know about these splits."""

    def read(
        self,
        data: DataSection,
        selection: Selection,
        train: Split,
        given: InMemory,
        *,
        is_validated: bool,
    ) -> dict[str, Split]:
        splits, inside = {}, _labels_inside(data.labels, selection.whole)
        if is_validated:
            source = selection.validation or of_classes(
                self._open(data.validation_paths, data.validation_labels or inside, "validation"),
                data.classes,
            )
            _check_labelled(source, "data.validation", "data.validation_labels")
            splits["validation"] = self.prepared("Validation", source, train)
        if data.test:
            inputs = inputs_of(data.test, given.test)
            source = self._open(inputs, data.test_labels or inside, "test", given.test_labels)
            splits["test"] = self.prepared(
                "Test", of_classes(source, data.classes), train, splits.get("validation")
            )
            if splits["test"].fingerprint == (data.earlier or {}).get("validation"):
                self.description.cautions.append(
                    "The test samples chose these settings in the earlier sweep, as its "
                    "validation samples, which flatters their scores."
                )
        if data.transfer:
            splits |= self._transfer(data.transfer, inside)
        return splits

    def _transfer(self, transfer: Transfer, usual_labels: str | None) -> dict[str, Split]:
        labels = transfer.labels or usual_labels
        fitted = self._open(transfer.path, labels, "train" if transfer.test else None)
        _check_labelled(fitted, "data.transfer", "data.transfer.labels")
        if transfer.test:
            labels = transfer.test_labels or _labels_inside(labels, fitted)
            scored = self._open(transfer.test, labels, "test")
            _check_labelled(scored, "data.transfer.test", "data.transfer.test_labels")
        else:
            carved = Selection(fitted, fitted).holding_out(TRANSFER_TEST_SHARE)
            assert carved.validation is not None
            fitted, scored = carved.training, carved.validation
        train = self.preparer.further(fitted, self.preprocessing, None)
        return {"transfer_train": train, "transfer": self.prepared("Transfer", scored, train)}

    def _open(
        self, inputs: list[Any], labels: str | None, split: str | None, given_labels: Any = None
    ) -> Source:
        options: ReadOptions = self.preprocessing.options.model_copy(update={"labels": labels})
        request = self.preprocessing.request(options, is_held_out=True, split=split)
        return open_source(inputs, request, given_labels)

    def prepared(
        self, name: str, source: Source, train: Split, validation: Split | None = None
    ) -> Split:
        split = self.preparer.further(source, self.preprocessing, train)
        remarks = [f"{len(split.dataset):,} samples from {source.name}", *source.warnings]
        if skipped := split.skipped["row"]:
            remarks.append(f"{len(skipped):,} row(s) are left out, and listed in `skipped`")
        for use, seen in (("training", train), ("validation", validation)):
            shared = count_shared_samples(seen.dataset.x, split.dataset.x) if seen else 0
            if shared:
                remarks.append(
                    f"{shared:,} of them are also {use} samples, which flatters its scores"
                )
            if shared > NEGLIGIBLE_SHARE * len(split.dataset):
                self.description.cautions.append(
                    f"{shared:,} of the {name.lower()} samples are also {use} samples, which "
                    "flatters their scores."
                )
        if train.classes and (new := len(split.classes) - len(train.classes)):
            remarks.append(f"{new:,} of its classes have no training sample")
        self.description.treatments += [(f"{name} data", remark) for remark in remarks]
        return split


def _labels_inside(labels: str | None, source: Source) -> str | None:
    """Held-out labels are found as the training data's were, unless those were a file."""
    return labels if labels == "folders" or labels in source.columns else None


def _check_labelled(source: Source, key: str, labels_key: str) -> None:
    if not source.has_labels:
        raise InputError(f"{key}: {source.name} has no labels. Name them with {labels_key}.")
