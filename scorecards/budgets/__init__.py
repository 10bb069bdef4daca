"""This package counts, limits and forecasts what workspaces spend."""
