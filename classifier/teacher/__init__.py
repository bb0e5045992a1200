"""The teacher, its priors, and its blend with a network."""
