"""This package holds the pages for scorecards, runs, judges and analytics."""
