"""Saved models, and the migrations that open older ones."""
