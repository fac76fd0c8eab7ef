"""The checks, each a function from a model to its problems. They run in the worker process."""
