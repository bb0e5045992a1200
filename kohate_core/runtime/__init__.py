"""Where the work runs: ranks, hardware and progress."""
