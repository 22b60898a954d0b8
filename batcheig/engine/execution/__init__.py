"""Running a plan: outputs, ranges, second tries and errors."""
