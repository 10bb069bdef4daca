"""This package turns a file or a list of rows into stored cases."""
