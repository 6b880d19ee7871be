# SCoRe with nothing known about good settings. See concurl.yaml.

data: {path: given in Python}

methods:
  score:
    settings:
      {epochs: 16, joint: true, optimiser: adam, batch_size: 128, encoder_width: 64, embedding_dim: 32}
    search:
      loss: {choice: [cross_entropy, fl_anchor, gc_sf_anchor, supcon]}
      w_representation: {log: [0.02, 10], when: {loss: {not: cross_entropy}}}
      temperature: {log: [0.05, 1], when: {loss: [fl_anchor, gc_sf_anchor, supcon]}}
      logit_adjustment: {uniform: [0, 2]}
      learning_rate: {log: [1e-4, 1e-1]}
      weight_decay: {log: [1e-6, 1e-1]}
      feature_dropout: {uniform: [0, 0.7]}

objective: balanced_acc
