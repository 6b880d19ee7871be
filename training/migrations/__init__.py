"""Upgrades what older formats stored, as it is opened. The rest knows only today's format."""
