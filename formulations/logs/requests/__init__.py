"""From rows with known roles to requests: their items, their freshness, and an account of the rows left out."""
