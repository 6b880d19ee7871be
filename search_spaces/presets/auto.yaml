# Your data, with no choices to make: consweep run auto --data PATH --clusters K
# Cheap classical trials run first, then learned ones. One score ranks them all, and the best vote.

data:
  path: sklearn:digits
  clusters: 10                    # or a range such as 5-15; with --data it may be left out

methods:
  kmeans:
    trials: all                   # each combination whose preprocessing suits the data
    settings: {components: 50, restarts: 3, distinct_rows: true, unit_length: true}
    search:
      preprocessing: &any
        choice: [robust, rank, range, raw, numbers, cosine, unit, tfidf, depth, weighted]
  spectral_gradients:             # on histograms of an image's edges
    method: spectral
    only_for: images
    trials: all
    settings: {features: gradients, restarts: 3, smoothing: 3, distinct_rows: true}
    search:
      embedding: {choice: [eigenvectors, diffusion]}
      overcluster: {choice: [1, 3]}
  spectral:
    trials: all
    settings: {restarts: 2, smoothing: 1, distinct_rows: true, unit_length: true}
    search:
      preprocessing: *any
      embedding: {choice: [eigenvectors, diffusion]}
      overcluster: {choice: [1, 3]}
  self_tuning:
    method: spectral
    trials: all
    settings:
      {restarts: 2, embedding: self_tuning, neighbours: 30, distinct_rows: true, unit_length: true}
    search:
      preprocessing: &main {choice: [robust, rank, raw, numbers, cosine, tfidf, depth]}
  gaussian_mixture:
    trials: all
    settings: {distinct_rows: true, unit_length: true}
    search:
      preprocessing: *main
      covariance: {choice: [full, tied, diagonal]}
  hierarchy:
    trials: all
    settings: {distinct_rows: true, unit_length: true}
    search:
      preprocessing: {choice: [robust, raw, tfidf]}
      linkage: {choice: [ward, density]}
  protocol:                       # on less data, learned trials cost the most and do not win
    only_for: views
    min_samples: 4000
    trials: 1
    settings: {encoder_width: 256, latent_dim: 64, embedding_dim: 32, recluster: true}
  concurl:
    only_for: vectors
    min_samples: 4000
    trials: 2
    settings: &small
      hidden_dim: 128
      embedding_dim: 64
      num_transforms: 16
      projection_dim: 16
      learning_rate: 4e-3
      anneal: true
      temperature: 0.2            # softer than the paper's, which commits to its first guesses
      epsilon: 0.1
      smoothing: 3
      recluster: true
    search:
      preprocessing: {choice: [robust, cosine, tfidf]}
      neighbours: {int: [10, 25]}
      feature_dropout: {uniform: [0.3, 0.6]}
  concurl_images:
    method: concurl
    only_for: images
    min_samples: 4000
    trials: 1
    settings: *small
    search:
      w_consensus: {log: [0.5, 2]}

objective: validity               # the accuracy that is expected, without labels
budget: {trials: 120, minutes: 10}
ensemble: {members: 16}
