"""This package reads users' shell commands and their placeholders."""
