# SCoRe's losses against SupCon and cross-entropy on traffic signs, which are naturally imbalanced.
# Each gets the same network, views and epochs, its own τ and λ, and the better of two rates.
# docs/measurements.md has the results.

data:
  path: ../../shared/data/gtsrb/train.parquet
  test: ../../shared/data/gtsrb/test.parquet
  labels: label

methods:
  facility_location:
    method: score
    trials: all
    settings: &same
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
    search: &search
      learning_rate: {choice: [3e-3, 1e-2]}
  plain_head: {method: score, trials: all, settings: {<<: *same, projection: plain}, search: *search}
  graph_cut: {method: score, trials: all, settings: {<<: *same, loss: gc_cf_anchor}, search: *search}
  logdet: {method: score, trials: all, settings: {<<: *same, loss: logdet_cf}, search: *search}
  supcon: {method: score, trials: all, settings: {<<: *same, loss: supcon}, search: *search}
  cross_entropy: {method: score, trials: all, settings: {<<: *same, loss: cross_entropy}, search: *search}
  joint: {method: score, trials: all, settings: {<<: *same, joint: true}, search: *search}

grid:
  method: [facility_location, plain_head, graph_cut, logdet, supcon, cross_entropy, joint]

budget: {trials: 2}
pruning: false
repeats: 3
