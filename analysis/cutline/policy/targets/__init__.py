"""The decision table outside Python: as JavaScript, as SQL, and as test vectors for any other port."""
