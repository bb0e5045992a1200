"""The TextCNN of Kim (EMNLP 2014), with the additions that unevenly spaced comments need."""
