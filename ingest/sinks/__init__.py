"""This package sends results to observability platforms and to webhooks."""
