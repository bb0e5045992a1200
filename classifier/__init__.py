"""The classifiers, their embeddings, their metrics and the saved model."""
