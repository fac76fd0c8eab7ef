"""The fixes that the Problems panel offers, and `repair`, which applies the safe ones."""
