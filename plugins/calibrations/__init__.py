"""The built-in calibrations."""
