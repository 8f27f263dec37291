"""Folds messages into statements, and checks each against its sources."""
