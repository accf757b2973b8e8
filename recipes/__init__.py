"""What trains the networks and fits the parameters that ship. It is not part of the wheel."""
