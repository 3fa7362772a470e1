"""What a bot asks of the people who look after a community."""
