"""Blends of members: how they are fitted, stored, loaded and applied."""
