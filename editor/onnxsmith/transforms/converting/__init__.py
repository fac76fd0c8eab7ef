"""Changing the dtypes that a model computes in, and the form in which it takes its inputs."""
