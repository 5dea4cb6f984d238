"""Checking and reporting on a shipped policy."""
