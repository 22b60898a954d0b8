"""``python -m batcheig``."""

from batcheig.cli.main import main

raise SystemExit(main())
