"""Copies what is not a file on this machine into a temporary folder, from which the pipeline reads it as any file."""
