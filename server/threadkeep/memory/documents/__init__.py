"""Reads users' files into passages, and tells when a turn is about one of them."""
