"""Live shapes and problems: the analysis of each document, its badges and its panel."""
