"""This package holds scorecards that start by the clock, and the watch that gates them."""
