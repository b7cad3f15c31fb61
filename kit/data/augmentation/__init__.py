"""Training pairs beyond the competition's own."""
