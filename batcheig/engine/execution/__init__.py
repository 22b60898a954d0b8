"""Running a plan: outputs, ranges and errors."""
