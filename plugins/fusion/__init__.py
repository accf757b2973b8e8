"""The built-in fusion rules."""
