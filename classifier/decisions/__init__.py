"""From a model's logits to probabilities, labels, and allow, review or block."""
