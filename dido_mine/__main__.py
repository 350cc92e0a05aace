"""`python -m dido_mine` is `dido-mine`."""

import sys

from dido_mine.cli import main

sys.exit(main())
