"""Detection as a task. Its parts are imported on first use, since most sweeps need none."""

from typing import TYPE_CHECKING, Any

from training.answer.predictor import Model
from training.answer.structure import (
    AnnotatedData,
    DataRequest,
    FinishedSplit,
    SplitAnswer,
    Structure,
    StructuredModel,
)
from training.answer.table_model import TableModel
from training.answer.task import Task

if TYPE_CHECKING:
    import numpy as np

    from training.core.dataset import Dataset
    from training.learning.methods.base import Outputs


class Boxes(Structure):
    def read(self, request: DataRequest) -> AnnotatedData:
        from training.detection.reading import read_annotated

        return read_annotated(request)

    def class_scores(self, outputs: "Outputs", dataset: "Dataset") -> dict[str, "np.ndarray"]:
        from training.detection.metrics import precision_by_class

        assert dataset.targets is not None
        assert dataset.class_sizes is not None
        found, classes = outputs["detections"].numpy(), len(dataset.class_sizes)
        return precision_by_class(found, dataset.targets, classes)

    def answer(self, outputs: "Outputs", split: FinishedSplit) -> SplitAnswer:
        from training.detection.answer import split_answer

        return split_answer(outputs["detections"].numpy(), split)

    def model(self, method: Any, layout: Any, classes: tuple[str, ...]) -> StructuredModel:
        from training.detection.model import SavedDetector

        return SavedDetector(method.network, layout, classes)


class Detection(Task):
    """Each image has any number of boxes, each of a class."""

    name = "detect"
    noun, plural, column = "class", "detections", "label"
    product = "detector"
    trains_on_labels = True
    has_assignments = False
    structure = Boxes()
    labelled_objective = "ap50"
    own_scores = ("ap", "ap50", "ap75")
    class_score = "ap50"
    own_columns = {  # noqa: RUF012 (a Mapping)
        "predictions": ("x_min", "y_min", "x_max", "y_max"),
        "samples": ("width", "height"),
    }

    def load_model(self, content: bytes, name: str) -> Model:
        from training.detection.model import SavedDetector

        return TableModel(SavedDetector.from_bytes(content, name), self.product)
