# SCoRe's paper: its losses and their baselines on CIFAR-10, with a long tail and with a step.
# Full size: it needs GPUs, and we have not reproduced it.
# The comments give the published test accuracy in %, long tail / step, from the authors' README.
# Theirs is the best epoch on the test set; here the test set is scored once.

data:
  path: torchvision:cifar10
  test: torchvision:cifar10
  validation: 0.02                # ours: the authors train on all rows
  imbalance_ratio: 0.1

methods:
  cross_entropy:                  # 86.44 / 74.49
    method: score
    settings: {encoder: resnet50, loss: cross_entropy, epochs: 500, learning_rate: 0.2}
  fl_anchor:                      # 91.80 / 87.49
    method: score
    settings: {encoder: resnet50, loss: fl_anchor, epochs: 1000, projection: plain}
  gc_sf_anchor:                   # 89.20 / 76.89
    method: score
    settings: {encoder: resnet50, loss: gc_sf_anchor, epochs: 1000, projection: plain}
  gc_cf_anchor:                   # 90.83 / 87.37
    method: score
    settings: {encoder: resnet50, loss: gc_cf_anchor, epochs: 1000, projection: plain}
  logdet_cf:                      # 90.80 / 87.00
    method: score
    settings: {encoder: resnet50, loss: logdet_cf, epochs: 1000, projection: plain}
  supcon:                         # 89.96 / 78.10
    method: score
    settings: {encoder: resnet50, loss: supcon, epochs: 1000, projection: plain}
  submod_supcon:                  # 90.81 / 81.31
    method: score
    settings: {encoder: resnet50, loss: submod_supcon, epochs: 1000, projection: plain}
  triplet:                        # 85.94 / 74.23
    method: score
    settings: {encoder: resnet50, loss: triplet, epochs: 1000, projection: plain}
  submod_triplet:                 # 89.20 / 74.36
    method: score
    settings: {encoder: resnet50, loss: submod_triplet, epochs: 1000, projection: plain}
  snn:                            # 83.65 / 75.97
    method: score
    settings: {encoder: resnet50, loss: snn, epochs: 1000, projection: plain}
  submod_snn:                     # 89.28 / 78.76
    method: score
    settings: {encoder: resnet50, loss: submod_snn, epochs: 1000, projection: plain}
  npairs:                         # 89.70 / 73.10
    method: score
    settings: {encoder: resnet50, loss: npairs, epochs: 1000, projection: plain}
  lifted:                         # 82.86 / 73.98
    method: score
    settings: {encoder: resnet50, loss: lifted, epochs: 1000, projection: plain}
  multi_similarity:               # 82.40 / 76.72
    method: score
    settings: {encoder: resnet50, loss: multi_similarity, epochs: 1000, projection: plain}

grid:
  imbalance_shape: [long_tail, step]
  method: [cross_entropy, fl_anchor, gc_sf_anchor, gc_cf_anchor, logdet_cf, supcon, submod_supcon,
           triplet, submod_triplet, snn, submod_snn, npairs, lifted, multi_similarity]

budget: {trials: 1}
