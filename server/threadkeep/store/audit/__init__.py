"""What shows how things came about: receipts, events, usage and checksums."""
