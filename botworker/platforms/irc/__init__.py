"""IRC, with TLS, SASL and the account tag."""
