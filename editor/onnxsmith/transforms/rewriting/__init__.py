"""What the whole-graph transforms share. No transform is declared here."""
