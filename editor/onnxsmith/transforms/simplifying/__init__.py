"""The parts of simplify. Each takes one scope and returns how many changes it made."""
