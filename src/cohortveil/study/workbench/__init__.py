"""What only the workbench asks for: edits to a spec, hierarchies as lines, and previews."""
