"""One adapter for each kind of array. It unwraps its arrays, calls the engine, and wraps the result."""
