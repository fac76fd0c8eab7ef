"""Edits of a constant's values."""
