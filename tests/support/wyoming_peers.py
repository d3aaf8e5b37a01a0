"""Another Wyoming speech-to-text service, to fall back on."""

import threading
from contextlib import contextmanager
from socketserver import StreamRequestHandler, ThreadingTCPServer

from wyoming.asr import Transcript
from wyoming.audio import AudioStop
from wyoming.event import read_event, write_event


@contextmanager
def transcriber(text):
    """It answers this text to anything, unless it is `refusing`. `heard` has the events of each connection."""

    class Handler(StreamRequestHandler):
        def handle(self):
            server.heard.append(events := [])
            while event := read_event(self.rfile):
                events.append(event)
                if AudioStop.is_type(event.type):
                    if server.refusing:
                        return
                    write_event(Transcript(text).event(), self.wfile)

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.refusing = False
        server.heard, server.uri = [], f"tcp://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server
        finally:
            server.shutdown()
