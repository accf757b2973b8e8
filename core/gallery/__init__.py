"""The enrolled people: their file, and what can be done with it."""
