"""What the canvas draws and where, as plain data. Nothing here needs Qt."""
