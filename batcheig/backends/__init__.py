"""The ways to solve a problem: the protocol, the registry, and one module a backend."""
