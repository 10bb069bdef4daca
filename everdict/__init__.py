"""This package holds what every app builds on, and the clients of the API."""
