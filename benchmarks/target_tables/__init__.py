"""Holds the target tables against the real runtimes."""
