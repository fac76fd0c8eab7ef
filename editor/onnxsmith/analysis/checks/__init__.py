"""The validity checks, and the registry that they share with other checks."""
