"""One module for each thing that the window can do.

Each has `install(window)`, which adds its actions, panels and handlers. All are imported at
start-up, so they import their dialogs, panels and transforms only when those are used.
"""
