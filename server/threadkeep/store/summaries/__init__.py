"""Summary versions: folded, edited and read."""
