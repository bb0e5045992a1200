"""Text before a model reads it: normalising, sentences and words."""
