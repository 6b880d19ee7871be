data:
  labels: null
  id: null
  ignore: []
  categories: []
  missing: []
  views: {}
  kind: auto
  channels: auto
  samples: auto
  delimiter: null
  decimal: auto
  skip_rows: null
  header: null
  encoding: utf-8
  sheet: null
  splits: []
  classes: []
  imbalance_ratio: 1.0
  imbalance_shape: long_tail
  path: [table.csv]
  clusters: 2
  validation: null
  test: []
  test_labels: null
  validation_labels: null
  transfer: null
  image_size: null
methods:
  kmeans:
    settings: {encoder: auto, encoder_width: null, preprocessing: standard, 
        overcluster: 1, smoothing: 0, finetune: false, finetune_rate: 1e-05, 
        epochs: null, batch_size: null, optimiser: adam, learning_rate: 0.0005, 
        weight_decay: 0.0, precision: auto, compile: false, augmentation: auto, 
        photo_steps: crop+flip+colour+grey+blur, least_crop: null, strength: 1.0,
      neighbours: null, feature_dropout: 0.2, restarts: 10, probe_epochs: 500, 
        eval_every: null, checkpoint_seconds: 60.0, features: input, components: 
        null}
    search: {}
grid: {}
objective: auto
seed: 0
budget: {trials: 1, minutes: null, gpu_hours: null}
pruning: {grace: 0.25, keep: 0.5}
ensemble: {members: 8}
repeats: 0
resources: {workers: 1, gpus: null, concurrent: null, stream: null}
