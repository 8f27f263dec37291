"""One thin translator for each vendor's protocol."""
