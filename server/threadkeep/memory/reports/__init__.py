"""Reports: a model reads everything in pieces, and the server checks each quote."""
