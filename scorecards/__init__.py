"""This app submits, runs, settles and reads scorecards."""
