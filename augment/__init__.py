"""Masked-LM training, and the augmenter that splices its fills into text."""
