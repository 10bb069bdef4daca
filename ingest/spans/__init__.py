"""This package turns spans of any convention into a trace's events."""
