"""Runs one solver on one instance in another process, and enforces its time limit from outside."""
