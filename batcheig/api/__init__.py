"""The public functions, and SciPy's rules for their arguments."""
