# Your data, with no choices to make: consweep run auto --data PATH --clusters K
# Cheap classical trials run first, then learned ones. One score ranks them all, and the best vote.

data:
  path: sklearn:digits
  clusters: 10                    # or a range such as 5-15; with --data it may be left out

methods:
  kmeans:
    trials: all                   # each combination whose preprocessing suits the data
    settings: {components: 50, restarts: 3, distinct_rows: true, unit_length: true, from_sample: true}
    search:
      preprocessing: &any
        choice: [robust, rank, range, raw, numbers, cosine, unit, tfidf, depth, weighted]
  spectral_gradients:             # on histograms of an image's edges
    method: spectral
    only_for: images
    trials: all
    settings: {features: gradients, restarts: 3, smoothing: 3, distinct_rows: true, from_sample: true}
    search:
      embedding: &both {choice: [eigenvectors, diffusion]}
      overcluster: {choice: [1, 3]}
  spectral:
    trials: all
    settings: &spectral
      {restarts: 2, smoothing: 1, distinct_rows: true, unit_length: true, from_sample: true}
    search: {preprocessing: *any, embedding: *both}
  spectral_merged:                # finds three times the clusters, and merges them
    method: spectral
    max_clusters: 50
    trials: all
    settings: {<<: *spectral, overcluster: 3}
    search: {preprocessing: *any, embedding: *both}
  spectral_views:                 # a graph for each view, summed
    method: spectral
    only_for: views
    trials: all
    settings: {graph: views, restarts: 2, distinct_rows: true, unit_length: true, from_sample: true}
    search:
      preprocessing: {choice: [robust, unit, tfidf]}
      overcluster: {choice: [1, 2]}
  self_tuning:
    method: spectral
    trials: all
    settings: {<<: *spectral, embedding: self_tuning, neighbours: 30, smoothing: 0}
    search:
      preprocessing: &main {choice: [robust, rank, raw, numbers, cosine, tfidf, depth]}
  gaussian_mixture:
    max_clusters: 50
    trials: all
    settings: &plain {distinct_rows: true, unit_length: true, from_sample: true}
    search:
      preprocessing: *main
      covariance: {choice: [full, tied, diagonal]}
  hierarchy:
    trials: all
    settings: *plain
    search:
      preprocessing: {choice: [robust, raw, tfidf]}
      linkage: {choice: [ward, density]}
  concurl_counts:
    method: concurl_prototypes
    min_samples: 1000
    trials: all
    settings: *plain
    search:
      preprocessing: {choice: [tfidf]}
      balance: {choice: [0, 0.5, 1]}
  concurl:                        # trains only prototypes, so a trial takes about a second
    method: concurl_prototypes
    only_for: wide vectors
    min_samples: 1000
    trials: 12
    patience: 4                   # it stops if so many in a row are well behind the best
    settings: {<<: *plain, preprocessing: cosine}
    search:
      balance: {uniform: [0, 1]}                    # from free sizes to equal ones
      w_consensus: {log: [0.25, 4]}
      num_transforms: {int: [4, 64]}                # M
      projection_dim: {choice: [32, 48, 96]}
    first: [{balance: 0}, {balance: 1}, {balance: 0.5}, {balance: 1, w_consensus: 3}]

objective: validity               # the accuracy that is expected, without labels
budget: {trials: 120, minutes: 10}
ensemble: {members: 16}
