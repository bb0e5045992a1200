"""A classifier on a pretrained encoder."""
