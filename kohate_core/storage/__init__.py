"""What is kept on disk: atomic writes, digests, stage folders and bundled files."""
