"""Rows on their way in and out: exports, imports and copies."""
