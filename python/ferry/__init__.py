"""Ferry for Python. See ferry.torch."""
