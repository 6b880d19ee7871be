# SCoRe's paper: Faster R-CNN on the India Driving Dataset, with and without its losses.
# Full size: it needs GPUs, and we have not reproduced it. Give the data's place with --data.
# The authors train the baselines at a rate of 0.001, and their own losses at 0.02. Here each loss
# gets both rates. We do not know their batch size, image size or epochs.

data:
  path: IDD_Detection
  image_size: 1024

methods:
  detector:
    trials: all
    settings:
      encoder: timm/resnet101.tv_in1k
      finest_stride: 4            # this and the next six are torchvision's usual sizes
      pyramid_width: 256
      hidden_dim: 1024
      anchor_scale: 8
      anchors_per_level: 1
      proposals: 1000
      sampled_proposals: 512
      projection: plain
      w_representation: 0.5
      temperature: 0.7
      optimiser: sgd
      weight_decay: 1e-4
      batch_size: 16
      epochs: 12
    search:
      learning_rate: {choice: [0.001, 0.02]}

grid:
  loss: [none, supcon, fl_anchor, logdet_cf]

pruning: false
