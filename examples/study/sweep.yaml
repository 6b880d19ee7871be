# The study of docs/tutorial.md. Its trials take a second each.

data: {path: "sklearn:digits", clusters: 10}

methods:
  contrast:
    method: contrast:Contrast
    settings: {encoder: mlp, encoder_width: 64, augmentation: neighbours, epochs: 4}
    search:
      learning_rate: {log: [1e-5, 1e-3]}
      groups: {choice: [1, 2, 3]}
    first:
      - {learning_rate: 5e-4, groups: 1}
      - {learning_rate: 5e-4, groups: 3}

objective: modularity
budget: {trials: 10}
pruning: false
