"""The one training loop, and what a method gives it and gets from it."""
