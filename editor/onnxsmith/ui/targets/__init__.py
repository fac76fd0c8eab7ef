"""The deployment target in the window: its picker, its live check and its legend."""
