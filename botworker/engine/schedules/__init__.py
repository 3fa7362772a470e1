"""Making a turn for each time of each schedule."""
