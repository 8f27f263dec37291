"""Cuts a byte stream into JSON payloads, for server-sent events and for one object a line."""

from threadkeep.errors import ProviderError

MAX_PAYLOAD_BYTES = 16 * 1024 * 1024


class Lines:
    """Works on bytes: text would also be split at U+2028 and U+0085, which JSON allows in a string."""

    def __init__(self) -> None:
        self.is_done = False
        """The server has said that its stream is over."""
        self._partial: list[bytes] = []
        self._after_cr = False
        self._bytes_held = 0

    def feed(self, chunk: bytes) -> list[bytes]:
        """The payloads that `chunk` completes."""
        payloads = self._payloads(self._lines(chunk))
        self._bytes_held = 0 if payloads else self._bytes_held + len(chunk)
        if self._bytes_held > MAX_PAYLOAD_BYTES:
            raise ProviderError("The provider sent an event of over 16 MB, which no reply needs.")
        return payloads

    def finish(self) -> list[bytes]:
        """What a stream that ended without a last line end still holds."""
        return self._payloads([b"".join(self._partial), b""])

    def _lines(self, chunk: bytes) -> list[bytes]:
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        lines = chunk.splitlines()
        unfinished = lines.pop() if lines and chunk[-1] not in b"\r\n" else b""
        if lines and self._partial:
            lines[0] = b"".join([*self._partial, lines[0]])
            self._partial.clear()
        if unfinished:
            self._partial.append(unfinished)
        return lines

    def _payloads(self, lines: list[bytes]) -> list[bytes]:
        return [line for line in lines if line.strip()]


class ServerSentEvents(Lines):
    def __init__(self) -> None:
        super().__init__()
        self._data: list[bytes] = []

    def _payloads(self, lines: list[bytes]) -> list[bytes]:
        payloads = []
        for line in lines:
            if line.startswith(b"data:"):
                self._data.append(line[5:])
            elif not line:
                payload = b"\n".join(self._data).strip()
                self._data.clear()
                if payload == b"[DONE]":
                    self.is_done = True
                elif payload:
                    payloads.append(payload)
            elif not self._data and line.lstrip().startswith((b"{", b"[")):
                # An error can come as bare JSON, in place of the stream or in the middle of it.
                self._data.append(line)
            elif self._data and line.startswith((b" ", b"\t", b"}", b"]", b'"', b"{")):
                self._data.append(line)
        return payloads
