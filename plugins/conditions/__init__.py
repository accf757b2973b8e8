"""The built-in condition estimators."""
