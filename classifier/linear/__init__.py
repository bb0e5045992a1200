"""Linear models: regression, TF-IDF and the bag of hashed n-grams."""
