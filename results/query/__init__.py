"""SQL over stored sweeps, and their export to Optuna."""
