"""From a config and speakers to an identifier: trained bundles, the cache, and calibration trials."""
