"""What operators there are, and what each takes."""
