"""Takes a cohort's dates off the calendar: as days since an anchor, or shifted and truncated."""
