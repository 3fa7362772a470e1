"""Explicit statements of suicide or self-harm in languages other than English, one module each."""
