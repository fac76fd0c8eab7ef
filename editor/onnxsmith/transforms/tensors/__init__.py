"""Edits of a stored tensor's values."""
