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
      joint: true                 # `loss` beside cross-entropy; false is the paper's two stages
      optimiser: adam             # with SGD, each loss and temperature needs a rate of its own
      batch_size: 128
      embedding_dim: 64
    search:
      loss: {choice: [cross_entropy, fl_anchor, gc_sf_anchor, logdet_cf, supcon]}
      w_representation: {log: [0.02, 1], when: {loss: {not: cross_entropy}, joint: true}}
      temperature: {log: [0.3, 1], when: {loss: [fl_anchor, gc_sf_anchor]}}
      lambda: {log: [0.25, 2], when: {loss: logdet_cf}}
      logit_adjustment: {uniform: [0.75, 1.5]}    # 1 treats all classes as equally likely
      learning_rate: {log: [2e-3, 1e-2]}
    first:                        # tried before any draw: the default loss, and none
      - loss: fl_anchor
        w_representation: 0.1
        temperature: 0.7
        logit_adjustment: 1
        learning_rate: 4e-3
      - {loss: cross_entropy, logit_adjustment: 1, learning_rate: 4e-3}

objective: auto                   # balanced_acc
budget: {trials: 16}
pruning: {grace: 0.25, keep: 0.5}
ensemble: {members: 8}            # at most; each must help on the validation data
