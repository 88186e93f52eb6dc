"""A webhook's receiver on loopback, which checks signatures with the specification's library."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook

SECRET = "whsec_c2VjcmV0IG9mIHRoZSB0ZXN0cyBhbG9uZQ=="


class Receiver(ThreadingHTTPServer):
    """`answer` gets each event and gives the status. `taken` has those that got a 2xx."""

    def __init__(self, answer=lambda event: 204):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.taken, self.requests = answer, [], []
        self.url = f"http://127.0.0.1:{self.server_port}/hook"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A sender that is killed drops its connections."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        Webhook(SECRET).verify(body, dict(self.headers))
        event = json.loads(body)
        self.server.requests.append((self.path, self.headers["webhook-id"], event["event_id"]))
        if (status := self.server.answer(event)) < 300:
            self.server.taken.append(event)
        self.send_response(status)
        self.send_header("location", "/elsewhere")
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass
