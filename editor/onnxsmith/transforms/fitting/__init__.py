"""Rewriting a model until a deployment target supports it."""
