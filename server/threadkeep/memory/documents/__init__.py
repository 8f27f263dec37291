"""Reads users' files into passages."""
