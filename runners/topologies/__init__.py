"""A topology is the set of an agent's own containers, which start once for a scorecard."""
