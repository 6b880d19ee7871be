# SCoRe trains a classifier for unequal classes: consweep run score --data PATH --labels L
# Balanced accuracy on a fifth of each class, which is held out, ranks the trials.

data:
  path: sklearn:digits
  # validation: 0.2               # a fraction, or a path
  # test: held_out/               # scored once, after the winner is chosen
  # imbalance_ratio: 0.1          # subsample by label; to compare ratios, list them under `grid`

methods:
  score:
    settings:
      optimiser: adam             # with SGD, each loss and temperature needs a rate of its own
      learning_rate: 3e-3
      batch_size: 128
      embedding_dim: 64
    search:
      loss:
        choice: [fl_anchor, fl_cf, gc_sf_anchor, gc_cf_anchor, gc_sf, logdet_cf, supcon,
                 cross_entropy]
      temperature:
        log: [0.05, 1]
        when: {loss: [fl_anchor, fl_cf, gc_sf_anchor, gc_cf_anchor, supcon]}
      lambda: {log: [0.25, 2], when: {loss: [gc_sf, logdet_cf]}}
      kernel: {choice: [cosine, rbf], when: {loss: [fl_cf, gc_sf, logdet_cf]}}
      bandwidth: {log: [0.1, 2], when: {kernel: rbf}}

objective: auto                   # balanced_acc
budget: {trials: 16}
pruning: {grace: 0.25, keep: 0.5}
ensemble: {members: 8}            # at most; each must help on the validation data
