"""Vendors' protocols. Each is one thin translator, to `asking.Asked` and from `answering.Writer`."""
