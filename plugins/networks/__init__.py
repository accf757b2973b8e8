"""What runs the shipped networks. `recipes/` trains them."""
