"""Saved rules: saving, reopening, status, checking, renaming and export."""
