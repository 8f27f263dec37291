"""Runs turns and folds, and tells subscribers what changed."""
