"""A release: drafted, checked and summed up, or opened again."""
