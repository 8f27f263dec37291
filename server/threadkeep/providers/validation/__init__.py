"""Checks a caller's JSON Schema, and answers against it, in bounded time."""
