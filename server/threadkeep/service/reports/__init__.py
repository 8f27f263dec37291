"""Reports, written in the background under a lease."""
