"""What surrounds the window in a running editor, and is left out of a screenshot."""
