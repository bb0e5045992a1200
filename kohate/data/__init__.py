"""Public data sets, the benchmark tasks made of them, and a first look at any corpus."""
