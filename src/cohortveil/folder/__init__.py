"""The release folder: its layout, its stored formats, and how it is published."""
