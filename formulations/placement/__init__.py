"""Placement: what each base station stores."""
