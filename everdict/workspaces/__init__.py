"""This package decides who may do what, by roles, members, API keys and secrets."""
