"""Masked-LM training with dynamic masks."""
