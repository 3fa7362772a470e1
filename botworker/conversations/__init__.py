"""What a bot remembers of a member, the commands that change it, and noticing a crisis."""
