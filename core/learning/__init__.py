"""Everything that is fitted: background models, people's models and calibration, and where they are kept."""
