"""The linear teacher, and its blend with a network."""
