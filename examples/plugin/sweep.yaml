# A method and an encoder of your own, from my_method.py: consweep run examples/plugin/sweep.yaml

data:
  path: sklearn:digits
  clusters: 10

methods:
  vicreg:
    method: my_method:VICReg
    settings:
      encoder: my_method:TwoLayers
      epochs: 20
      learning_rate: 3e-3
    search:
      w_covariance: {log: [0.3, 10]}

budget: {trials: 4}
