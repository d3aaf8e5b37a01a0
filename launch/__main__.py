"""`python -m acorns.launch` is the `acorns` command."""

import sys

from acorns.launch.cli import main

sys.exit(main())
