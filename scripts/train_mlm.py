"""`kohate mlm` as a script for `accelerate launch`. It takes the same arguments."""

import sys

from kohate.cli import main

if __name__ == "__main__":
    main(["mlm", *sys.argv[1:]])
