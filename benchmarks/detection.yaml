# The plain detector against SupCon and facility location on blood cells, of which 85% are red.
# Each gets the same seeds and the same search. docs/measurements.md has the results.

data:
  path: ../../shared/data/bccd
  test: ../../shared/data/bccd

methods:
  detector:
    trials: all
    settings: {epochs: 3, eval_every: 3, precision: float32}
    search:
      learning_rate: {choice: [1e-3, 2.5e-3]}

grid:
  loss: [none, supcon, fl_anchor]

pruning: false
repeats: 3
