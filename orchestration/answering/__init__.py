"""From finished trials to an ensemble, a model and the final tables."""
