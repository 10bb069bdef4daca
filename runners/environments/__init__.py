"""This package prepares a sandbox for a case's environment, and records what the agent changed there."""
