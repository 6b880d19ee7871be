# Trials of one step on a tiny network. The benchmarks give it 64 random rows as --data.

data: {path: rows.npy, clusters: 4}

methods:
  trivial:
    method: trivial:Trivial
    settings: {encoder_width: 4, epochs: 1, augmentation: dropout}
    search:
      learning_rate: {log: [1e-4, 1e-1]}
      weight_decay: {log: [1e-6, 1e-2]}

objective: modularity             # the cheapest, as what is timed is all but the trial
