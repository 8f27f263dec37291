"""HTTP, WebSocket and SSE: thin shells over the turn runner."""
