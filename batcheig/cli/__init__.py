"""The `batcheig` command: calibrate, info, explain and bench."""
