"""One client connection as bytes, plain or under TLS.

- A wire is `blocked` exactly while some byte that was written has yet to leave this process.
- A client that takes nothing from a blocked wire for `patience_seconds` is dropped.
- `close` loses nothing, whoever calls it and however slow the client is.
"""

import asyncio
import fcntl
import socket
import ssl
import struct
import sys
import termios
from time import monotonic
from typing import Any, Protocol, cast

from uvloop.loop import SSLProtocol  # type: ignore[attr-defined]

from proxy.relay.watchdog import Watchdog

# Closing on unread input resets the connection, which can destroy an answer that the client has yet to read.
# So input is read and dropped until the client closes or falls silent, and for no longer than the second limit.
LINGER_SILENCE_SECONDS = 2
LINGER_SECONDS = 60
# uvloop's own TLS timers would count our pauses and cut slow readers, so they are set past all of ours.
NEVER_SECONDS = 365 * 24 * 3600


class WireUser(Protocol):
    def wire_opened(self) -> None:
        """The connection was accepted. Under TLS the handshake is still to come."""

    def connection_made(self, transport: Any) -> None: ...
    def data_received(self, data: bytes) -> None: ...
    def wire_blocked(self, blocked: bool) -> None: ...
    def wire_stuck(self) -> None:
        """The client has taken nothing for too long, and is about to be dropped."""

    def connection_lost(self, exc: Exception | None) -> None: ...


class Wire(asyncio.Protocol):
    """The event loop's protocol for the socket, and its user's transport."""

    # What is written to: the socket's transport, or the TLS one on top of it.
    transport: asyncio.Transport
    _socket: asyncio.Transport

    def __init__(self, user: WireUser, patience_seconds: float) -> None:
        self.patience_seconds = patience_seconds
        self.blocked = False
        # The client is known to be sending more than will be read.
        self.input_pending = False
        self._user: WireUser | None = user
        self._encrypted = False
        self._ready = False
        self._closing = False
        self._ignoring_input = False
        self._close_means_whole = False
        self._heard_at = 0.0
        self._untaken = 0
        self._taken_at = 0.0
        self._watchdogs: list[Watchdog] = []

    def under_tls(self, context: ssl.SSLContext) -> asyncio.BaseProtocol:
        self._encrypted = True
        return cast(asyncio.BaseProtocol, _Tls(self, context))

    # What the user calls.

    def write(self, data: bytes) -> None:
        if not self.is_closing():
            self.transport.write(data)

    def is_closing(self) -> bool:
        return self._closing or self.transport.is_closing()

    def get_extra_info(self, name: str, default: Any = None) -> Any:
        return self.transport.get_extra_info(name, default)

    def pause_reading(self) -> None:
        if not self.is_closing() and not self._ignoring_input:
            self.transport.pause_reading()

    def resume_reading(self) -> None:
        if not self.transport.is_closing():
            self.transport.resume_reading()

    def has_unread_input(self) -> bool:
        return self._kernel_count(termios.FIONREAD) > 0

    def ignore_input(self) -> None:
        """Read and drop whatever else comes, since many clients read nothing until they have sent everything."""
        self._ignoring_input = self.input_pending = True
        self.resume_reading()

    def reset_if_closed(self, reset: bool) -> None:
        """While a plain close would pass half an answer off as whole. It holds even if this process is killed."""
        if not self._socket.is_closing():
            self._close_means_whole = reset
            option = struct.pack("ii", reset, 0)
            self._socket.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, option)

    def close(self) -> None:
        """Close once all that was written has left."""
        if self._closing:
            return
        self._closing = self._ignoring_input = True
        self.resume_reading()
        if not self.blocked:
            self._close_flushed()

    def abort(self) -> None:
        """Close now, dropping what has not left."""
        self._closing = True
        if self.blocked:
            self.reset_if_closed(True)
        self._socket.abort()

    # Closing.

    def _close_flushed(self) -> None:
        if self._close_means_whole:
            self.abort()
        elif self.input_pending and not self._socket.is_closing():
            self._linger()
        else:
            self._close_socket()

    def _linger(self) -> None:
        if self.transport.can_write_eof():
            self.transport.write_eof()
        self._watchdogs = [
            Watchdog(LINGER_SILENCE_SECONDS, self._close_socket, lambda: self._heard_at),
            Watchdog(LINGER_SECONDS, self._close_socket),
        ]

    def _close_socket(self) -> None:
        self.input_pending = False
        # Under TLS, the first says goodbye and the second does not wait to hear it back.
        self.transport.close()
        self._socket.close()

    # Flow.

    def check_flow(self) -> None:
        blocked = self._unsent_bytes() > 0
        if self._user is None or blocked == self.blocked:
            return
        self.blocked = blocked
        self._stop_watchdogs()
        if blocked:
            self._last_taken_at()
            self._watchdogs = [Watchdog(self.patience_seconds, self._give_up, self._last_taken_at)]
        elif self._closing:
            # Not from inside the transport's own callback.
            asyncio.get_running_loop().call_soon(self._close_flushed)
        if self._ready:
            self._user.wire_blocked(blocked)

    def _unsent_bytes(self) -> int:
        in_tls = self.transport.get_write_buffer_size() if self._encrypted and self._ready else 0
        return in_tls + self._socket.get_write_buffer_size()

    def _last_taken_at(self) -> float:
        # The kernel takes more only when much of its buffer is free, so a slow reader shows in its queue first.
        in_kernel = self._kernel_count(termios.TIOCOUTQ) if sys.platform == "linux" else 0
        untaken = self._unsent_bytes() + in_kernel
        if untaken != self._untaken:
            self._untaken, self._taken_at = untaken, monotonic()
        return self._taken_at

    def _kernel_count(self, request: int) -> int:
        count: int = struct.unpack("i", fcntl.ioctl(self._descriptor, request, bytes(4)))[0]
        return count

    def _give_up(self) -> None:
        if self._user:
            self._user.wire_stuck()
        self.abort()

    def _stop_watchdogs(self) -> None:
        while self._watchdogs:
            self._watchdogs.pop().stop()

    # What the event loop calls.

    def socket_opened(self, transport: asyncio.Transport) -> None:
        assert self._user is not None
        self.transport = self._socket = transport
        self._descriptor: int = transport.get_extra_info("socket").fileno()
        # With no allowance, we hear of the first byte that has to wait, and of the last one leaving.
        transport.set_write_buffer_limits(high=0)
        self._user.wire_opened()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert self._user is not None
        if not self._encrypted:
            self.socket_opened(cast(asyncio.Transport, transport))
        self.transport, self._ready = cast(asyncio.Transport, transport), True
        self._user.connection_made(self)

    def data_received(self, data: bytes) -> None:
        if self._ignoring_input:
            self._heard_at = monotonic()
        elif self._user:
            self._user.data_received(data)

    def pause_writing(self) -> None:
        self.check_flow()

    def resume_writing(self) -> None:
        self.check_flow()

    def connection_lost(self, exc: Exception | None) -> None:
        user, self._user = self._user, None
        self._closing = True
        self._stop_watchdogs()
        if user:
            user.connection_lost(exc)


class _Tls(SSLProtocol):  # type: ignore[misc]
    """uvloop's TLS layer, made to show the socket under it, whose buffer it leaves out of its own count."""

    def __init__(self, wire: Wire, context: ssl.SSLContext) -> None:
        timeouts = {"ssl_handshake_timeout": NEVER_SECONDS, "ssl_shutdown_timeout": NEVER_SECONDS}
        super().__init__(asyncio.get_running_loop(), wire, context, None, server_side=True, **timeouts)
        self._wire = wire

    def connection_made(self, transport: asyncio.Transport) -> None:
        self._wire.socket_opened(transport)
        super().connection_made(transport)

    def pause_writing(self) -> None:
        super().pause_writing()
        self._wire.check_flow()

    def resume_writing(self) -> None:
        super().resume_writing()
        self._wire.check_flow()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        # The wire is told even when the handshake never ended.
        self._wire.connection_lost(exc)
        # It points back here, and in a cycle this layer's 256 kB buffer would wait for a full garbage collection.
        del self._wire
