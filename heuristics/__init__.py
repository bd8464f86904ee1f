"""Fast methods that prove nothing."""
