"""The shipped networks: their layers, their examples and their training."""
