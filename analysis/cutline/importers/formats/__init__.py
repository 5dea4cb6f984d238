"""One file for each format that can be staged as a grid of text."""
