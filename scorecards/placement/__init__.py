"""This package chooses runtimes, and keeps to the limits that scorecards share."""
