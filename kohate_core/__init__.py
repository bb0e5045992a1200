"""The ground floor: files, text, settings, batching, encoders and the training loop."""
