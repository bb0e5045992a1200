"""A grid of methods, label budgets and seeds, and its tables."""
