"""Pretrained encoders of the BERT shape: finding them, tokenising for them and running them fast."""
