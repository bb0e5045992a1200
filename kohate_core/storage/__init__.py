"""What is kept on disk: commands' outputs and their records, atomic writes, digests and bundled files."""
