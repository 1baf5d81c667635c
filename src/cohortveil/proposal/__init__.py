"""What `init` proposes for each column, and why."""
