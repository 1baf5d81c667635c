"""Jobs on a release that has been written: opening it again, adding to its evidence, and searching it."""
