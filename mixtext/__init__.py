"""TMix, label guessing and the semi-supervised objective."""
