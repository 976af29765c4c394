"""The graph, its facts, and the matching and selection of rules on it."""
