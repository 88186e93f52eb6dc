"""Real Sentinel and Cluster set-ups on loopback."""

from contextlib import ExitStack

from tests.support.ports import unused_port
from tests.support.servers import RedisServer, until

_REPLICATION = "repl-diskless-sync-delay 0", "repl-ping-replica-period 1"


def ask(node, *command):
    """The raw reply, whatever redis-py would make of it."""
    connection = node.redis.connection_pool.get_connection()
    try:
        connection.send_command(*command)
        return connection.read_response()
    finally:
        node.redis.connection_pool.release(connection)


def follows(replica, primary):
    info = replica.redis.info("replication")
    return (info.get("master_port"), info.get("master_link_status")) == (primary.port, "up")


class Sentinels(ExitStack):
    """A primary, a replica and three Sentinels."""

    def __init__(self, password=None):
        super().__init__()
        settings = [*_REPLICATION, *([f"masterauth {password}"] if password else [])]
        first = self.enter_context(RedisServer(*settings, password=password))
        second = RedisServer(*settings, f"replicaof 127.0.0.1 {first.port}", password=password)
        self.nodes = [first, self.enter_context(second)]
        until(lambda: follows(second, first))
        watch = [
            f"sentinel monitor site 127.0.0.1 {first.port} 2",
            "sentinel down-after-milliseconds site 1000",
            "sentinel failover-timeout site 3000",
            *([f"sentinel auth-pass site {password}"] if password else []),
        ]
        self.sentinels = [
            self.enter_context(RedisServer(*watch, sentinel=True, password=password))
            for _ in range(3)
        ]
        hosts = ",".join(f"127.0.0.1:{sentinel.port}" for sentinel in self.sentinels)
        self.url = f"redis+sentinel://{hosts}/site"

    def settled(self, slot=None):
        """The primary and its replica, once all Sentinels agree and could fail over."""

        def agreed():
            views = [sentinel.redis.sentinel_master("site") for sentinel in self.sentinels]
            primary, replica = sorted(self.nodes, key=lambda node: node.port != views[0]["port"])
            wanted = primary.port, "master", 2
            if all((v["port"], v["flags"], v["num-other-sentinels"]) == wanted for v in views):
                # Sentinel would get round to this too, but only after many seconds.
                replica.redis.replicaof("127.0.0.1", primary.port)
                return follows(replica, primary) and (primary, replica)
            return None

        return until(agreed, 120, "the Sentinels to agree")


class Cluster(ExitStack):
    """Three primaries, each with a replica if wanted."""

    def __init__(self, replicas=False):
        super().__init__()
        self.nodes = []
        for _ in range(6 if replicas else 3):
            bus = unused_port()
            settings = "cluster-enabled yes", f"cluster-port {bus}", "cluster-node-timeout 1500"
            node = RedisServer(*settings, *_REPLICATION, "cluster-allow-replica-migration no")
            for earlier in self.nodes:
                ask(earlier, "CLUSTER", "MEET", "127.0.0.1", node.port, bus)
            node.id = ask(self.enter_context(node), "CLUSTER", "MYID")
            self.nodes.append(node)
        spans = (0, 5460), (5461, 10922), (10923, 16383)
        for node, span in zip(self.nodes, spans, strict=False):
            ask(node, "CLUSTER", "ADDSLOTSRANGE", *span)
        for replica, primary in zip(self.nodes[3:], self.nodes, strict=False):
            until(lambda r=replica, p=primary: ask(r, "CLUSTER", "REPLICATE", p.id))
        self.url = f"redis+cluster://127.0.0.1:{self.nodes[0].port}"
        self.settled(0)

    def settled(self, slot):
        """The slot's primary and its replica if it has one, once all nodes agree."""

        def holders(node):
            spans = (
                ask(node, "CLUSTER", "SLOTS") if "state:ok" in ask(node, "CLUSTER", "INFO") else []
            )
            return tuple(n[1] for span in spans if span[0] <= slot <= span[1] for n in span[2:])

        def agreed():
            ports, *others = {holders(node) for node in self.nodes}
            found = [node for port in ports for node in self.nodes if node.port == port]
            whole = len(found) == len(self.nodes) // 3
            return not others and whole and all(follows(r, found[0]) for r in found[1:]) and found

        return until(agreed, 120, "the Cluster to agree")
