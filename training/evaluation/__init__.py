"""Objectives, tasks, metrics and probes, and the evaluator that applies them."""
