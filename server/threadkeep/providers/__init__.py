"""One adapter for each model API, and one retry policy for them all."""
