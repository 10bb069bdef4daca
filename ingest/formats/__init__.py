"""This package turns the records of each tracing platform into spans."""
