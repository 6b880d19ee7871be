"""Runs a sweep on Ray: search, pruning, worker groups, the record and the ensemble stage."""

from consweep._packages import claim

# A worker's first import from consweep is this package.
claim()
