"""The steps between an activity and the model."""
