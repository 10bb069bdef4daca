"""This package drives an agent behind HTTP."""
