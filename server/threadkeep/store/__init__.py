"""Tables and queries. The only package that knows SQL or its dialects."""
