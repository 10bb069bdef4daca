"""Runners are machines of a workspace's own that lease its trials over HTTPS."""
