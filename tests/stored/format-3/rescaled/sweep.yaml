data:
  labels: null
  id: null
  ignore: []
  categories: []
  numbers: []
  text: null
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
  totals: skip
  splits: []
  classes: []
  imbalance_ratio: 1.0
  imbalance_shape: long_tail
  path: [images.npy]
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
  spectral:
    settings: {encoder: auto, encoder_width: null, preprocessing: root, 
        overcluster: 1, smoothing: 0, finetune: false, precision: auto, 
        neighbours: null, restarts: 10, probe_epochs: 500, features: input, 
        distinct_rows: false, unit_length: false, from_sample: false, components: 
        50, embedding: eigenvectors, graph: joint}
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
