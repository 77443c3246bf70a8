"""Feature transforms: fitted once, then frozen and saved with the model."""
