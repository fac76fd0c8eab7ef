"""Schemas for the user's own operators, stored in the model."""
