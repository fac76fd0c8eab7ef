"""Replacing random operators by forms that repeat, or that converters accept.

`sites` finds the nodes, `draws` says what noise each needs and what it does with it, and each mode
in `sources` is one way to supply that noise.
"""
