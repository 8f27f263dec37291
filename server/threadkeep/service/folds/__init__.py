"""Runs folds in the background."""
