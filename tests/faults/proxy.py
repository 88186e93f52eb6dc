"""A loopback proxy in front of one test server, which can cut a connection around a commit."""

import socket
import threading
from contextlib import suppress

# Only a commit that announces something has this argument.
_COMMIT = b"\r\npublish\r\n"


class Proxy:
    def __init__(self, port):
        # "before" or "after", until a commit has been cut so.
        self.cut = None
        self._target = ("127.0.0.1", port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        _hang_up(self._listener)

    def _accept(self):
        with suppress(OSError):
            while True:
                worker, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=[worker], daemon=True).start()

    def _serve(self, worker):
        redis, lose_reply = socket.socket(), threading.Event()
        with suppress(OSError):
            redis.connect(self._target)
            for end in (worker, redis):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            back = threading.Thread(target=_replies, args=[redis, worker, lose_reply], daemon=True)
            back.start()
            while data := worker.recv(1 << 20):
                if self.cut and _COMMIT in data:
                    cut, self.cut = self.cut, None
                    if cut == "before":
                        break
                    lose_reply.set()
                redis.sendall(data)
        _hang_up(worker, redis)


def _replies(redis, worker, lose_reply):
    with suppress(OSError):
        while (data := redis.recv(1 << 20)) and not lose_reply.is_set():
            worker.sendall(data)
    with suppress(OSError):
        worker.shutdown(socket.SHUT_RDWR)


def _hang_up(*ends):
    for end in ends:
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
        end.close()
