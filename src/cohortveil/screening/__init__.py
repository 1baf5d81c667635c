"""What a release would give away as written. It is looked for before any method runs."""
