"""Models that run inside the server's process. Importing this package needs no optional library."""

from threadkeep.providers.local.provider import LocalProvider

__all__ = ["LocalProvider"]
