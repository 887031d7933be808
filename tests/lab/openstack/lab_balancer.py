"""Octavia's own flows on amphorae that do not exist, made slow and fallible on request.

Tags on a balancer or on any of its parts steer it: `lab_delay=SECONDS` makes each change to
that resource last, and `lab_fail=create`, `update` or `delete` makes that change fail.
`PUT /lab/members/ID` with an `operating_status` stands in for an amphora's heartbeat.
"""

import json
import os
import time
from collections.abc import Iterable, Iterator
from typing import Any

import sqlalchemy
from octavia.amphorae.drivers.noop_driver import driver as amphora
from octavia.common import data_models
from octavia.compute.drivers.noop_driver import driver as compute
from octavia.db import api as database
from octavia.db import repositories
from octavia.network.drivers.neutron import allowed_address_pairs
from octavia.network.drivers.noop_driver import driver as network

import lab_haproxy
from lab_compat import StartResponse, WSGIApplication, WSGIEnvironment


def private_engine(_url: str, **options: Any) -> sqlalchemy.engine.Engine:
    return sqlalchemy.create_engine(f"sqlite:///{os.environ['LAB_RUN']}/amphorae.db", **options)


# Both name one file in /tmp, which labs that run side by side would share.
network.create_engine = compute.create_engine = private_engine


def parts(balancer: data_models.LoadBalancer) -> Iterator[Any]:
    yield balancer
    for listener in balancer.listeners:
        yield listener
        for policy in listener.l7policies:
            yield from (policy, *policy.l7rules)
    for pool in balancer.pools:
        yield from filter(None, (pool, pool.health_monitor, *pool.members))


def work_on(balancer: data_models.LoadBalancer) -> None:
    delay, fails = float(os.environ.get("OPENSTACK_LAB_DELAY", "0")), False
    for part in parts(balancer):
        state, _, change = part.provisioning_status.lower().partition("_")
        if state == "pending":
            tags = dict(tag.partition("=")[::2] for tag in part.tags or [])
            delay = max(delay, float(tags.get("lab_delay", 0)))
            fails = fails or tags.get("lab_fail") == change
    time.sleep(delay)
    if fails:
        raise RuntimeError("lab_fail asked this change to fail")


class AmphoraDriver(amphora.NoopAmphoraLoadBalancerDriver):
    def update(self, loadbalancer: data_models.LoadBalancer) -> None:
        work_on(loadbalancer)
        lab_haproxy.follow(loadbalancer)

    def delete(self, listener: data_models.Listener) -> None:
        work_on(listener.load_balancer)
        lab_haproxy.stop(listener.load_balancer.id)

    def post_vip_plug(self, amphora: object, load_balancer: Any, *args: Any, **kwargs: Any) -> None:
        # A failover plugs the address too, and has to be able to repair a balancer.
        if load_balancer.provisioning_status == "PENDING_CREATE":
            work_on(load_balancer)


class NetworkDriver(network.NoopNetworkDriver):
    """The balancer's address is a real port. The amphorae's ports are not."""

    neutron: allowed_address_pairs.AllowedAddressPairsDriver | None = None

    @classmethod
    def real(cls) -> allowed_address_pairs.AllowedAddressPairsDriver:
        cls.neutron = cls.neutron or allowed_address_pairs.AllowedAddressPairsDriver()
        return cls.neutron

    def get_subnet(self, subnet_id: str, context: object = None) -> Any:
        return self.real().get_subnet(subnet_id)

    def allocate_vip(self, loadbalancer: data_models.LoadBalancer) -> Any:
        return self.real().allocate_vip(loadbalancer)

    def deallocate_vip(self, vip: data_models.Vip) -> None:
        self.real().deallocate_vip(vip)


def with_member_health(app: WSGIApplication) -> WSGIApplication:
    def route(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        folder, _, member = environ["PATH_INFO"].rpartition("/")
        if (environ["REQUEST_METHOD"], folder) != ("PUT", "/lab/members"):
            return app(environ, start_response)
        status = json.load(environ["wsgi.input"])["operating_status"]
        with database.get_session() as session, session.begin():
            repositories.MemberRepository().update(session, member, operating_status=status)
        start_response("204 No Content", [])
        return []

    return route
