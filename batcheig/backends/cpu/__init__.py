"""The backends that run in the compiled extension."""
