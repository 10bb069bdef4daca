"""This package is the `everdict` command."""
