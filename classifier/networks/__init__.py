"""The neural classifiers: a pretrained encoder with a head, and TextCNN."""
