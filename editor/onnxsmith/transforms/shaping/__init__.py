"""Changing the dimensions of a model's inputs.

For set-batch, `choice` finds the inputs that carry the batch, `following` takes it through the
graph by the rules in `axes`, `repairs` frees what froze it, and `proof` runs the result.
"""
