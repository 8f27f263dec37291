"""Reports: their rows, what they read, and the lease of one that is running."""
