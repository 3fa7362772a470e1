"""PHP's regular expressions, on the same engine: PCRE2."""
