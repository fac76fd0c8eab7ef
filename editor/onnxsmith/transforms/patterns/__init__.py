"""Find and replace for graphs: the user's own rules, as text."""
