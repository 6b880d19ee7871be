# Your data, with no choices to make: consweep run auto --data PATH --clusters K
# Cheap classical trials run first, then learned ones. One graph ranks them all, and the best vote.

data:
  path: sklearn:digits
  clusters: 10                    # or a range to choose from, such as 5-15

methods:
  kmeans:
    trials: 6
    settings: {components: 50, restarts: 3, smoothing: 3}
    search:                       # a preprocessing that the data cannot take is drawn again
      preprocessing: &any {choice: [standard, cosine, unit, root, tfidf, weighted]}
      overcluster: {choice: [1, 4]}
  spectral_gradients:             # on histograms of an image's edges
    method: spectral
    only_for: images
    trials: 10
    settings: {features: gradients, restarts: 3, smoothing: 3}
    search:
      embedding: {choice: [eigenvectors, diffusion]}
      overcluster: {choice: [1, 2, 4]}
      neighbours: {int: [5, 12]}
  spectral:
    trials: 20
    settings: {restarts: 3, smoothing: 3}
    search:
      preprocessing: *any
      embedding: {choice: [eigenvectors, diffusion]}
      overcluster: {choice: [1, 2, 4]}
  gaussian_mixture:
    only_for: vectors
    trials: 4
    settings: {smoothing: 3}
    search:
      preprocessing: *any
  protocol:
    only_for: views
    trials: 1
    settings: {encoder_width: 256, latent_dim: 64, embedding_dim: 32, restarts: 3, smoothing: 3}
  concurl:
    only_for: vectors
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
    search:
      preprocessing: {choice: [standard, cosine, tfidf]}
      neighbours: {int: [10, 25]}
      feature_dropout: {uniform: [0.3, 0.6]}
  concurl_images:
    method: concurl
    only_for: images
    settings: *small
    search:
      w_consensus: {log: [0.5, 2]}

objective: separation             # it does not assume that the clusters are of equal size
budget: {trials: 38, minutes: 10}
ensemble: {members: 16}
