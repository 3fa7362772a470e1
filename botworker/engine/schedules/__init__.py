"""Making a turn for each slot of each schedule."""
