"""From a config file or a preset to a checked ensemble of plugins."""
