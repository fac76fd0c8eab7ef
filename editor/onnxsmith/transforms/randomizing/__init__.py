"""Replacing trained weights by random values."""
