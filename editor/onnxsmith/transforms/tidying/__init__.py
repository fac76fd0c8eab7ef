"""Changes to how a model is organised and named, and to many nodes at once."""
