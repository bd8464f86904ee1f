"""Methods that prove a bound."""
