"""torchvision's Faster R-CNN (Ren et al., 2015), with an FPN on any convolutional encoder."""

from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from pydantic import BaseModel
from torch import Tensor, nn
from torch.nn.functional import pad
from torchvision.models import ResNet
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FasterRCNN, FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.roi_heads import fastrcnn_loss
from torchvision.ops import FeaturePyramidNetwork, MultiScaleRoIAlign, box_iou
from torchvision.ops.feature_pyramid_network import LastLevelMaxPool

from training.core.errors import InputError
from training.detection.annotations import Role
from training.detection.canvas import STRIDE
from training.detection.targets import CLASS, CORNERS, NO_BOX, ROLE
from training.networks.encoders import Encoder
from training.networks.pretrained import Backbone

STRIDES = (4, 8, 16, STRIDE)
ASPECT_RATIOS = (0.5, 1.0, 2.0)
POOLED_SIDE = 7


class NetworkShape(BaseModel):
    """Saved detectors are rebuilt from this. `DetectorSettings` has the meaning of each."""

    classes: int
    finest_stride: int
    pyramid_width: int
    hidden_dim: int
    anchor_scale: float
    anchors_per_level: int
    proposals: int
    sampled_proposals: int
    max_detections: int


@dataclass(frozen=True)
class Proposals:
    """Those that were sampled for training, of all images in turn."""

    features: Tensor
    labels: Tensor
    """0 is the background."""

    overlaps: Tensor
    """Each one's IoU with the annotated box that it overlaps most."""

    counts: list[int]


def feature_maps(encoder: Encoder, images: Tensor) -> dict[int, Tensor]:
    """The encoder's last feature map at each stride."""
    first = encoder[0]
    maps = first.hidden_states(images) if isinstance(first, Backbone) else _outputs(encoder, images)
    return {images.shape[3] // each.shape[3]: each for each in maps if each.ndim == 4}


def _outputs(encoder: Encoder, x: Tensor) -> Iterator[Tensor]:
    for part in encoder:
        for layer in part.children() if isinstance(part, ResNet) else [part]:
            if isinstance(layer, nn.AdaptiveAvgPool2d | nn.Flatten):
                return
            x = layer(x)
            yield x


class _Pyramid(nn.Module):
    def __init__(self, encoder: Encoder, channels: int, shape: NetworkShape) -> None:
        super().__init__()
        self.encoder = encoder
        self.out_channels = shape.pyramid_width
        with torch.no_grad():
            maps = feature_maps(encoder.eval(), torch.zeros(1, channels, 2 * STRIDE, 2 * STRIDE))
        self.strides = [n for n in STRIDES if n in maps and n >= shape.finest_stride]
        if not self.strides:
            raise InputError(
                "encoder: a detector needs a convolutional network with feature maps at several "
                "strides, such as timm/resnet18.a1_in1k."
            )
        widths = [maps[stride].shape[1] for stride in self.strides]
        self.fpn = FeaturePyramidNetwork(widths, shape.pyramid_width, LastLevelMaxPool())

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        maps = feature_maps(self.encoder, images)
        levels = self.fpn(OrderedDict((str(stride), maps[stride]) for stride in self.strides))
        return {name: level.float() for name, level in levels.items()}


class DetectionNetwork(nn.Module):
    """Takes a batch of canvases. Boxes need float32, so only the pyramid is in mixed precision."""

    def __init__(self, encoder: Encoder, channels: int, shape: NetworkShape) -> None:
        super().__init__()
        self.shape = shape
        pyramid, steps = _Pyramid(encoder, channels, shape), shape.anchors_per_level
        sizes = tuple(
            tuple(stride * shape.anchor_scale * 2 ** (step / steps) for step in range(steps))
            for stride in (*pyramid.strides, 2 * pyramid.strides[-1])
        )
        self.rcnn = FasterRCNN(
            pyramid,
            rpn_anchor_generator=AnchorGenerator(sizes, (ASPECT_RATIOS,) * len(sizes)),
            rpn_pre_nms_top_n_train=shape.proposals,
            rpn_post_nms_top_n_train=shape.proposals,
            rpn_pre_nms_top_n_test=shape.proposals,
            rpn_post_nms_top_n_test=shape.proposals,
            box_roi_pool=MultiScaleRoIAlign([*map(str, pyramid.strides)], POOLED_SIDE, 2),
            box_head=TwoMLPHead(shape.pyramid_width * POOLED_SIDE**2, shape.hidden_dim),
            box_predictor=FastRCNNPredictor(shape.hidden_dim, shape.classes + 1),
            box_batch_size_per_image=shape.sampled_proposals,
            box_detections_per_img=shape.max_detections,
        )

    @property
    def encoder(self) -> Encoder:
        return self.rcnn.backbone.encoder

    def forward(self, images: Tensor) -> Tensor:
        """The detections, as in `targets.py`."""
        levels, batch = self.rcnn.backbone(images), _image_list(images)
        with torch.autocast(images.device.type, enabled=False):
            proposals, _ = self.rcnn.rpn(batch, levels)
            found, _ = self.rcnn.roi_heads(levels, proposals, batch.image_sizes)
        rows = (torch.column_stack([f["boxes"], f["labels"] - 1, f["scores"]]) for f in found)
        most = self.shape.max_detections
        return torch.stack([pad(own, (0, 0, 0, most - len(own)), value=NO_BOX) for own in rows])

    def losses(self, images: Tensor, targets: Tensor) -> tuple[dict[str, Tensor], Proposals]:
        """Faster R-CNN's training pass, taken step by step to reach the box head's features."""
        objects = [own[own[:, ROLE] == Role.OBJECT] for own in targets]
        truth = [{"boxes": o[:, CORNERS], "labels": o[:, CLASS].long() + 1} for o in objects]
        levels, batch, heads = self.rcnn.backbone(images), _image_list(images), self.rcnn.roi_heads
        with torch.autocast(images.device.type, enabled=False):
            boxes, of_proposals = self.rcnn.rpn(batch, levels, truth)
            boxes, _, labels, shifts = heads.select_training_samples(boxes, truth)
            features = heads.box_head(heads.box_roi_pool(levels, boxes, batch.image_sizes))
            of_classes, of_boxes = fastrcnn_loss(*heads.box_predictor(features), labels, shifts)
        terms = {
            "loss_objectness": of_proposals["loss_objectness"],
            "loss_proposal": of_proposals["loss_rpn_box_reg"],
            "loss_classifier": of_classes,
            "loss_box": of_boxes,
        }
        overlaps = [
            pad(box_iou(own, known["boxes"]), (0, 1)).amax(dim=1)  # An image may have no box.
            for own, known in zip(boxes, truth, strict=True)
        ]
        return terms, Proposals(
            features, torch.cat(labels), torch.cat(overlaps), [*map(len, boxes)]
        )


def _image_list(images: Tensor) -> ImageList:
    return ImageList(images, [(images.shape[2], images.shape[3])] * len(images))
