"""The passes of simplify. Each takes a `Rewriter` and returns how many changes it made."""
