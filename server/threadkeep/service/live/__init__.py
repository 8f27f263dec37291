"""Carries changes to those who follow a conversation."""
