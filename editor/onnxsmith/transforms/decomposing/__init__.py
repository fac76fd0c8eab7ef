"""Replacing fused operators by simpler standard ones."""
