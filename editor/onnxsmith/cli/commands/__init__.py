"""One module for each command that is not a transform.

Its docstring is the help. It has `add_arguments(parser)`, and `run(arguments)` for the exit status.
"""
