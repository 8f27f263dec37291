"""The engine, the tables and their migration."""
