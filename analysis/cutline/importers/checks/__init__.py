"""What reads without an error, but would give a wrong figure."""
