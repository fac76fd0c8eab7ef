"""A history of steps, written down to be replayed on another model."""
