"""This package holds the routes for scorecards, experiments and runs."""
