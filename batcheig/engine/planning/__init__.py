"""Choosing a backend: costs, the profile and the planner."""
