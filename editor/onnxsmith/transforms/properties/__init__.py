"""Edits of what the inspector shows: attributes, types, doc strings, metadata and versions."""
