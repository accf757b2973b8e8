"""Data only: one folder of rule files for each preset."""
