"""Brings old text back when the current message needs it."""
