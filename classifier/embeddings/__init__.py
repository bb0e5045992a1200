"""Word vectors learnt from raw comments: word2vec, fastText and ELMo."""
