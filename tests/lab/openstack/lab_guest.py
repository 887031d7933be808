"""What runs on a server of the lab: a console, and on request a small web server.

Server metadata steers it. `lab_boot` is the seconds that it takes to come up, and on the
flavor or the image in `lab_dead_on` it never does. With `lab_port`, a server that has the
address 10.A.B.C answers HTTP at that port of 127.A.B.C.
"""

import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from nova.objects.instance import Instance

# Long enough that a guest which stops is in the middle of some request.
ANSWER_TAKES = 0.2


class Handler(BaseHTTPRequestHandler):
    server: "WebServer"

    def do_GET(self) -> None:
        time.sleep(ANSWER_TAKES)
        if self.server.is_on:
            self.send_response(200)
            self.end_headers()

    def log_message(self, *args: object) -> None:
        pass


class WebServer(ThreadingHTTPServer):
    is_on = True
    request_queue_size = 64

    def handle_error(self, *args: object) -> None:
        """A health check hangs up without a word."""


class Guest:
    def __init__(self) -> None:
        # It keeps the lines of earlier boots, as some hypervisors do.
        self.console = ""
        self.booting: threading.Timer | None = None
        self.web: WebServer | None = None

    def say(self, line: str) -> None:
        self.console += f"[{time.time():.6f}] {line}\n"

    def start(self, instance: Instance) -> None:
        self.stop()
        self.say("booting")
        if instance.metadata.get("lab_dead_on") in (instance.flavor.name, instance.image_ref):
            return
        port, address = instance.metadata.get("lab_port"), None
        if port:
            own = instance.get_network_info().fixed_ips()[0]["address"]
            address = ("127." + own.partition(".")[2], int(port))
        self.booting = threading.Timer(float(instance.metadata.get("lab_boot", 0)), self.come_up, [address])
        self.booting.start()

    def come_up(self, address: tuple[str, int] | None) -> None:
        if address:
            self.web = WebServer(address, Handler)
            threading.Thread(target=self.web.serve_forever, args=[0.05], daemon=True).start()
        self.say("the guest is up")

    def stop(self) -> None:
        if self.booting:
            self.booting.cancel()
            self.booting.join()
        if self.web:
            self.web.is_on = False
            self.web.shutdown()
            self.web.server_close()
        self.booting = self.web = None
