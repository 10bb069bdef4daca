"""This package pulls traces from observability platforms and from everdict's own store."""
