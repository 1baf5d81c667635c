"""Makes the next release of a series, in which earlier patients keep their pseudonyms, shifts and labels."""
