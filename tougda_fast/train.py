"""`python -m tougda_fast.train` is `tougda train`."""

import sys

from tougda_fast.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
