"""Mamdani rule sets: their files, their evaluation by simpful, and how they are learnt."""
