"""The Find Similar panel."""
