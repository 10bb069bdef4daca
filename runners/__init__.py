"""This package runs an agent on a case: a harness drives the agent, in a sandbox that a runtime provides."""
