"""Every method's losses, for use in any torch loop. See docs/plug-ins.md."""

from consweep._packages import claim

claim()

from training.learning.losses.act import act_loss
from training.learning.losses.byol import byol_loss
from training.learning.losses.clustering import prototype_scores, sinkhorn, swapped_prediction_loss
from training.learning.losses.joint_embedding import barlow_twins_loss, haochen_loss, simclr_loss
from training.learning.losses.metric_learning import focal_loss
from training.learning.losses.protocol import (
    class_alignment_loss,
    feature_loss,
    rebalanced_class_loss,
)
from training.learning.losses.score import score_loss
from training.learning.losses.transforms import RandomTransforms
from training.learning.losses.transport import partial_transport, self_label_loss, transport_cost

__all__ = [
    "RandomTransforms",
    "act_loss",
    "barlow_twins_loss",
    "byol_loss",
    "class_alignment_loss",
    "feature_loss",
    "focal_loss",
    "haochen_loss",
    "partial_transport",
    "prototype_scores",
    "rebalanced_class_loss",
    "score_loss",
    "self_label_loss",
    "simclr_loss",
    "sinkhorn",
    "swapped_prediction_loss",
    "transport_cost",
]
