"""Runs, comparisons, diffs and profiles in the window."""
