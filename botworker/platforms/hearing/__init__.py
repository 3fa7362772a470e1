"""What happens on an outside platform besides messages to a bot."""
