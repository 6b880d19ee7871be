"""Data, networks, losses, methods and the one training loop. Runs without Ray or Optuna."""
