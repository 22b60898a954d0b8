"""Measuring this machine: what to time (schedule), one timing (trial), and the way to a device (link)."""
