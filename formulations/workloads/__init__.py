"""Scenarios and request logs."""
