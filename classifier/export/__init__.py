"""Models in forms that run elsewhere: ONNX, and plain transformers checkpoints."""
