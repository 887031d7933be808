"""A real HAProxy for each balancer that has the tag `lab_traffic`, in place of an amphora's.

It listens where the guests do: an address 10.A.B.C is 127.A.B.C. Its members' health goes
into Octavia's database, as a heartbeat's would.
"""

import csv
import os
import socket
import subprocess
import threading
import time
from pathlib import Path

from octavia.common import data_models
from octavia.db import api as database
from octavia.db import repositories

RUN = Path(os.environ["LAB_RUN"])
STATUSES = {"UP": "ONLINE", "DRAIN": "DRAINING", "DOWN": "ERROR", "no": "NO_MONITOR"}
# Octavia's own, which hide a refused connection from the client.
DEFAULTS = """defaults
    mode http
    retries 3
    option redispatch
    timeout connect 5s
    timeout client 50s
    timeout server 50s
"""


def on_loopback(address: str) -> str:
    return "127." + address.partition(".")[2]


def members_of(pool: data_models.Pool) -> list[data_models.Member]:
    return [it for it in pool.members if it.provisioning_status != "PENDING_DELETE"]


def section(listener: data_models.Listener, address: str) -> str:
    pool = listener.default_pool
    lines, check = [f"listen {pool.id}", f"bind {on_loopback(address)}:{listener.protocol_port}"], ""
    if monitor := pool.health_monitor:
        lines.append(f"option httpchk {monitor.http_method} {monitor.url_path}")
        check = f"check inter {monitor.delay}s fall {monitor.fall_threshold} rise {monitor.rise_threshold}"
    lines += [
        f"server {it.id} {on_loopback(it.ip_address)}:{it.protocol_port} {check}" for it in members_of(pool)
    ]
    return "\n    ".join(lines) + "\n"


class Proxy:
    def __init__(self, balancer_id: str) -> None:
        self.socket = f"settle-lab-{balancer_id}"
        self.config = RUN / "tmp" / f"{balancer_id}.cfg"
        self.sections = ""
        self.process: subprocess.Popen[bytes] | None = None

    def ask(self, command: str) -> str:
        with socket.socket(socket.AF_UNIX) as line:
            # HAProxy pads an abstract name to its full length.
            line.connect(f"\0{self.socket}".ljust(108, "\0"))
            line.sendall(f"{command}\n".encode())
            return line.makefile().read()

    def follow(self, balancer: data_models.LoadBalancer) -> None:
        """A new weight is set while it runs. Any other change starts it anew."""
        served = [it for it in balancer.listeners if it.default_pool]
        sections = "".join(section(it, balancer.vip.ip_address) for it in served)
        if sections != self.sections:
            self.stop()
            self.sections = sections
            if served:
                self.start()
        for pool in (it.default_pool for it in served):
            for member in members_of(pool):
                self.ask(f"set weight {pool.id}/{member.id} {member.weight}")

    def start(self) -> None:
        own = f"global\n    maxconn 200\n    stats socket abns@{self.socket} level admin\n"
        self.config.write_text(own + DEFAULTS + self.sections)
        self.process = subprocess.Popen([os.environ["LAB_HAPROXY"], "-db", "-f", self.config])
        while not self.health() and self.process.poll() is None:
            time.sleep(0.05)
        threading.Thread(target=self.report, args=[self.process], daemon=True).start()

    def stop(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
        self.process, self.sections = None, ""

    def health(self) -> dict[str, str]:
        try:
            rows = list(csv.DictReader(self.ask("show stat").splitlines()))
        except OSError:
            return {}
        return {row["svname"]: STATUSES.get(row["status"].split()[0], "OFFLINE") for row in rows}

    def report(self, process: subprocess.Popen[bytes]) -> None:
        while process.poll() is None:
            with database.get_session() as session, session.begin():
                for member, status in self.health().items():
                    repositories.MemberRepository().update(session, member, operating_status=status)
            time.sleep(1)


PROXIES: dict[str, Proxy] = {}


def follow(balancer: data_models.LoadBalancer) -> None:
    if "lab_traffic" in (balancer.tags or []):
        PROXIES.setdefault(balancer.id, Proxy(balancer.id)).follow(balancer)


def stop(balancer_id: str) -> None:
    if proxy := PROXIES.pop(balancer_id, None):
        proxy.stop()
