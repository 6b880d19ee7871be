data:
  labels: kind
  id: null
  ignore: []
  categories: []
  numbers: []
  text: null
  missing: []
  views:
    one: [a, b]
    two: [c, size]
  kind: auto
  channels: auto
  samples: auto
  delimiter: null
  decimal: auto
  skip_rows: null
  header: null
  encoding: utf-8
  sheet: null
  totals: skip
  splits: []
  classes: []
  imbalance_ratio: 1.0
  imbalance_shape: long_tail
  path: [table.csv]
  clusters: 2
  sizes: unknown
  hints: null
  validation: null
  test: []
  test_labels: null
  validation_labels: null
  transfer: null
  image_size: null
methods:
  protocol:
    settings: {encoder: auto, encoder_width: 4, preprocessing: standard, 
        overcluster: 1, smoothing: 0, finetune: false, precision: auto, 
        neighbours: null, restarts: 100, probe_epochs: 500, finetune_rate: 1e-05,
      epochs: 20, batch_size: null, optimiser: adam, learning_rate: 0.02, 
        weight_decay: 0.0, compile: false, augmentation: auto, photo_steps: 
        crop+flip+colour+grey+blur, least_crop: null, feature_dropout: 0.2, 
        recluster: false, eval_every: null, checkpoint_seconds: 60.0, readout: 
        best, reconstruct_epochs: null, align_epochs: null, rebalance_epochs: 
        null, rebalance: false, latent_dim: 2, embedding_dim: 4, 
        attention_dropout: 0.1, temperature: 0.5, class_temperature: 1.0, 
        positive_weight: 0.8, learn_positive_weight: false, mass_start: 0.1, 
        mass_end: 1.0, mass_ramp: 0.5, kl_weight: 0.1, epsilon: 0.1, cost: 
        neg_log, w_self_label: 1.0}
    search:
      strength:
        log: [0.5, 2.0]
grid: {}
objective: auto
seed: 0
budget: {trials: 2, minutes: null, gpu_hours: null, stall_minutes: 30.0, 
    wait_minutes: 20.0}
sampler: tpe
portfolio: true
pruning: {rule: percentile, grace: 0.25, keep: 0.5}
ensemble: {members: 8, spread: false}
repeats: 0
resources: {workers: 1, gpus: null, concurrent: null, fuse: auto, stream: null}
track: []
