"""Which column plays which role, and what its cells mean."""
