# ACT with G from the same and from the previous step, against Barlow Twins and no training.
# Nothing is searched, so each seed is one trial. docs/measurements.md has the results.

data:
  path: ../../shared/data/cifar10/train.parquet
  test: ../../shared/data/cifar10/test.parquet
  labels: label
  validation: 0.05

methods:
  act_same:
    method: act
    settings: &act
      <<: &small
        encoder: small_cnn
        encoder_width: 8
        probe_epochs: 100
        restarts: 2
        precision: float32        # the same on every CPU
      epochs: 20
      batch_size: 128
      views: 2
      hidden_dim: 256
      embedding_dim: 32
      least_crop: 0.4             # the paper's 0.08 is meant for 1000 epochs of ResNet-18
      g_source: same
  act_prev_step:
    method: act
    settings: {<<: *act, g_source: prev_step}
  barlow_twins:
    settings: {<<: *small, epochs: 20, batch_size: 128, views: 2, hidden_dim: 256, least_crop: 0.4}
  untrained:
    method: kmeans
    settings: {<<: *small, features: untrained}

grid:
  seed: [0, 1, 2]
  method: [act_same, act_prev_step, barlow_twins, untrained]

objective: knn_acc
budget: {trials: 1}
pruning: false
