"""The plan of a run, and its stages. Each stage fills one resumable folder."""
