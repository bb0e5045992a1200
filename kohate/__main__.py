"""`python -m kohate`, and `accelerate launch -m kohate`."""

from kohate.cli import main

main()
