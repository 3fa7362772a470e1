"""People: their accounts, passwords, logins and tokens."""
