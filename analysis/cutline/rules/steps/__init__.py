"""The gate on an agent's steps, which is no table."""
