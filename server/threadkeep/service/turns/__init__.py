"""A turn, from its admission to its stored reply."""
