"""Diarisers: who speaks when."""
