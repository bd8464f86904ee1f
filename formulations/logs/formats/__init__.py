"""Which column of a table plays which role, and how servers write its values. All guessing of roles is here."""
