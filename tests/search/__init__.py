"""A differential search for wrong answers: `python -m tests.search --help`."""
