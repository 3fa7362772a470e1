"""What calls cost, and keeping each bot within its weekly budget."""
