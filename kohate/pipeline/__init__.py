"""Training a filter. `recipe` has the steps in order, and `stages` keeps their results between runs."""
