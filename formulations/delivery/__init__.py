"""Delivery: what each device keeps, and which requests share a transmission."""
