# PROTOCOL with nothing known about good settings. See concurl.yaml.

data: {path: given in Python}

methods:
  protocol:
    settings:
      epochs: 16
      encoder_width: 64
      latent_dim: 32
      embedding_dim: 16
      batch_size: 128
      readout: kmeans
      restarts: 1
    search:
      rebalance: {choice: [true, false]}
      mass_start: {uniform: [0.05, 0.5], when: {rebalance: true}}
      kl_weight: {log: [0.03, 3], when: {rebalance: true}}
      temperature: {log: [0.05, 2]}
      class_temperature: {uniform: [0.2, 1]}
      learning_rate: {log: [1e-4, 1e-1]}

objective: validity
