"""The fuse transform, with one module of rules for each family of operators."""
