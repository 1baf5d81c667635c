"""The kinds of promise, a class for each. With `check` they are the checker, and share no logic with a method."""
