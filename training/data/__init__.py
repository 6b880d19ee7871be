"""Reading data and preparing it for training."""
