"""A loopback port that stands a round trip away from another."""

import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import SimpleQueue

ROUND_TRIP: float = 0.05


def in_background(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread


def carry(source: socket.socket, sink: socket.socket) -> None:
    """Delays each piece by half a round trip, without slowing the pieces behind it."""
    pieces: SimpleQueue[tuple[float, bytes]] = SimpleQueue()

    def receive() -> None:
        with suppress(OSError):
            while piece := source.recv(1 << 16):
                pieces.put((time.monotonic() + ROUND_TRIP / 2, piece))
        pieces.put((time.monotonic() + ROUND_TRIP / 2, b""))

    in_background(receive)
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for due, piece in iter(pieces.get, None):
            time.sleep(max(0, due - time.monotonic()))
            if not piece:
                return sink.shutdown(socket.SHUT_WR)
            sink.sendall(piece)


@contextmanager
def distant(port: int) -> Iterator[int]:
    def serve(client: socket.socket) -> None:
        # The handshake.
        time.sleep(ROUND_TRIP)
        with client, socket.create_connection(("127.0.0.1", port)) as server:
            upward: threading.Thread = in_background(lambda: carry(client, server))
            carry(server, client)
            upward.join()

    def accept() -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=serve, args=listener.accept()[:1], daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        in_background(accept)
        try:
            yield listener.getsockname()[1]
        finally:
            listener.shutdown(socket.SHUT_RDWR)
