"""Routing: what edge servers store, and how each request is served."""
