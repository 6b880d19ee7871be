# SCoRe's losses against SupCon and cross-entropy on traffic signs, which are naturally imbalanced.
# Each loss gets the same network, views and epochs, and the best of three trials.
# docs/measurements.md has the results.

data:
  path: ../../shared/data/gtsrb/train.parquet
  test: ../../shared/data/gtsrb/test.parquet
  labels: label

methods:
  score:
    settings:
      encoder: small_cnn
      encoder_width: 8
      epochs: 15
      batch_size: 64
      views: 2                    # for cross-entropy too, so that its steps cost the same
      optimiser: adam
      embedding_dim: 64
      photo_steps: crop+colour    # a flip turns some signs into others
      least_crop: 0.6
      precision: float32          # the same on every CPU
    search:
      learning_rate: {log: [1e-3, 1e-2]}
      temperature: {log: [0.05, 1], when: {loss: [fl_anchor, gc_cf_anchor, supcon]}}
      lambda: {log: [0.1, 2], when: {loss: logdet_cf}}

grid:
  loss: [fl_anchor, gc_cf_anchor, logdet_cf, supcon, cross_entropy]

budget: {trials: 3}
pruning: false
repeats: 3
