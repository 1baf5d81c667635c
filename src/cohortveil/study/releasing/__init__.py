"""The main job: from a table and a spec to checked files and their evidence."""
