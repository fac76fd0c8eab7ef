"""The small structural edits that the canvas and the Edit menu make."""
