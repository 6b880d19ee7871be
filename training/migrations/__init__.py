"""Upgrades the models and pickles of older formats. The rest knows only today's."""
