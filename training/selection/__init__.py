"""Objectives and validity indices, by which trials and numbers of clusters are chosen."""
