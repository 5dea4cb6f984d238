"""The kinds of rule that are a decision table: each one's knobs, metrics and words."""
