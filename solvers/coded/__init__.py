"""Bounds for device caches whose requests share transmissions: multicast and XOR."""
