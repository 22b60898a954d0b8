"""What a forked child must forget."""

import os
from collections.abc import Callable


def after_fork(action: Callable[[], object]) -> None:
    """Run it in each forked child. Windows has none."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=action)
