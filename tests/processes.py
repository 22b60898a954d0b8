"""Running code in a new interpreter."""

import os
import subprocess
import sys
import textwrap


def run_python(code, timeout=120, **environment):
    """Returns what it printed; it must exit with 0."""
    script = "import numpy as np, batcheig\n" + textwrap.dedent(code)
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=timeout)
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stdout.strip()
