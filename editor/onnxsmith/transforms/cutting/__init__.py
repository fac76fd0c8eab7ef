"""Taking a part out of a model, and putting one model’s nodes into another."""
