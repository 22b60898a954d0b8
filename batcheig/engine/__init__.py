"""Planning and running a call."""
