"""How a file meets what the workspace holds: its track, its cases and the file that it continues."""
