"""This package holds the ways to drive an agent."""
