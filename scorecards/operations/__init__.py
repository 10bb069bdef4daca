"""This package reports an installation's health and backlog, and deletes what it no longer needs."""
