"""From mapped columns to the rows of the stored tables."""
