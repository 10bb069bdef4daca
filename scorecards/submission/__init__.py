"""This package turns a request into a queued scorecard."""
