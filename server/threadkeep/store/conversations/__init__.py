"""Conversations and what they hold: messages, documents and the keys that open them."""
