# ConCURL for embeddings and frozen features: consweep run prototypes --data PATH --clusters K
# Only the prototypes are trained, so a trial takes about a second.

data:
  path: sklearn:digits
  clusters: 10

methods:
  concurl_prototypes:
    settings: {preprocessing: cosine, distinct_rows: true, unit_length: true, from_sample: true}
    search:
      balance: {uniform: [0, 1]}                    # from free sizes to equal ones
      w_consensus: {log: [0.25, 4]}
      num_transforms: {int: [4, 64]}                # M
      projection_dim: {choice: [16, 32, 48, 96]}
    first: [{balance: 0}, {balance: 1}, {balance: 0.5}]

objective: validity
budget: {trials: 24}
ensemble: {members: 16}
