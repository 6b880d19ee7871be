"""SCoRe's losses on a detector's proposals."""

from dataclasses import replace

from torch import Tensor

from training.detection.settings import DetectorSettings
from training.learning.losses.precision import full_precision
from training.learning.losses.score import LOSSES, pairs_for


@full_precision
def box_loss(
    settings: DetectorSettings, embeddings: Tensor, labels: Tensor, is_anchor: Tensor
) -> Tensor:
    """Only anchors have a term. All proposals of other classes, and background, are negatives.

    LogDet has no term for each anchor, so it takes the anchors alone.
    """
    if not is_anchor.any() or (labels == labels[0]).all():
        return 0 * embeddings.sum()
    loss = LOSSES[settings.loss]
    if loss.power:
        embeddings, labels, is_anchor = (
            each[is_anchor] for each in (embeddings, labels, is_anchor)
        )
    pairs = pairs_for(settings.loss, embeddings, labels, settings.temperature, settings.weight)
    return loss.compute(replace(pairs, anchors=is_anchor)) / len(pairs) ** loss.power
