"""Shows a step's changes on the canvas: as a preview before it is applied, or afterwards."""
