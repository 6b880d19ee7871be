# SCoRe's losses against SupCon and cross-entropy on traffic signs, which are naturally imbalanced.
# Each gets the same network, views, epochs and seeds, and its own τ and λ. On the validation split,
# this rate beat 1e-2 for all of them. docs/measurements.md has the results.

data:
  path: ../../shared/data/gtsrb/train.parquet
  test: ../../shared/data/gtsrb/test.parquet
  labels: label

methods:
  facility_location:
    method: score
    settings: &same
      encoder: small_cnn
      encoder_width: 8
      epochs: 15
      eval_every: 15
      batch_size: 64
      views: 2                    # for cross-entropy too, so that its steps cost the same
      optimiser: adam
      learning_rate: 3e-3
      embedding_dim: 64
      photo_steps: crop+colour    # a flip turns some signs into others
      least_crop: 0.6
      precision: float32          # the same on every CPU
  plain_head: {method: score, settings: {<<: *same, projection: plain}}
  graph_cut: {method: score, settings: {<<: *same, loss: gc_cf_anchor}}
  logdet: {method: score, settings: {<<: *same, loss: logdet_cf}}
  supcon: {method: score, settings: {<<: *same, loss: supcon}}
  cross_entropy: {method: score, settings: {<<: *same, loss: cross_entropy}}
  joint: {method: score, settings: {<<: *same, joint: true}}

grid:
  method: [facility_location, plain_head, graph_cut, logdet, supcon, cross_entropy, joint]
  seed: [1, 2, 3]

budget: {trials: 1}
pruning: false
