"""Redis over TLS, behind Sentinel and as a cluster, on real servers. ../test_redis.py has the commands."""
import json
from contextlib import closing

import pytest
from conformance import TOGETHER, Conformance, Subject, rows

from support import HOST, Redis, free_port, wait_until
from support.delivery import Pipeline, probe
from support.redis_server import RedisError

SLOTS = 16384
QUICK_REPLICAS = "--repl-diskless-sync-delay", 0


class TlsRedis(Redis):
    def __init__(self, pki):
        self.tls_port = free_port()
        super().__init__("--tls-port", self.tls_port, "--tls-cert-file", pki / "server.pem", "--tls-key-file",
                         pki / "server.key", "--tls-ca-cert-file", pki / "ca.pem", password="open sesame")
        self.pki = pki


class List(Subject):
    kind, keeps_order, bad_reason = "redis", True, "has no value"

    def connector(self, **login):
        server = {"server": f"{HOST}:{self.server.tls_port}", "password": "open sesame"}
        return {"parameters": server | login, **self.trusting()}

    def trusting(self, authority="ca"):
        pki = self.server.pki
        return {"ssl": super().trusting(authority)["ssl"] | {"certfile": str(pki / "device.pem"),
                                                             "keyfile": str(pki / "device.key")}}

    def parameters(self):
        return {"command_template": ["RPUSH", self.name, '{"n": ${n}, "text": "${text}"}']}

    def stored(self):
        return list(map(json.loads, self.server.command("LRANGE", self.name, 0, -1)))

    def bad_row(self, n):
        return {"text": "no number"}

    def mistakes(self):
        return [(self.connector(password="wrong"), "WRONGPASS"), (self.trusting("missing"), "ssl.cacertfile"),
                *self.tls_mistakes()]


class TestTls(Conformance):
    test_rows_wait_for_what_they_go_into = None  # a key is made by its first write

    @pytest.fixture(scope="class")
    def server(self, start_server, pki):
        return start_server(TlsRedis(pki))

    @pytest.fixture
    def subject(self, server):
        return List(server)

    def test_a_rediss_url_turns_tls_on(self, weir, subject):
        url = f"rediss://:open%20sesame@{HOST}:{subject.server.tls_port}"
        assert probe(weir, "redis", url=url, ssl=subject.trusting()["ssl"] | {"enable": False}) is None
        assert "certificate" in probe(weir, "redis", url=url)


class Sentinel(Redis):
    def __init__(self, master):
        super().__init__(password="watcher")
        (self.dir / "sentinel.conf").write_text(f"""
            bind {HOST}\nport {self.port}\nrequirepass watcher
            sentinel monitor main {HOST} {master.port} 1
            sentinel down-after-milliseconds main 1000\nsentinel failover-timeout main 2000\n""")

    def command_line(self):
        return ["redis-server", self.dir / "sentinel.conf", "--sentinel"]


def numbers(server, key):
    return list(map(int, server.command("LRANGE", key, 0, -1)))


def wait_replicated(master):
    wait_until(lambda: b"state=online" in master.command("INFO", "replication"), "the replica to join")
    offset = int(master.command("ROLE")[1])
    wait_until(lambda: int(master.command("ROLE")[2][0][2]) >= offset, "the replica to catch up")


def test_rows_follow_the_master_that_the_sentinels_elect(weir, start_redis, cleanup):
    master = start_redis(*QUICK_REPLICAS)
    replica = start_redis("--replicaof", HOST, master.port)
    wait_replicated(master)
    sentinel = cleanup.enter_context(closing(Sentinel(master))).start()
    servers = {"redis_type": "sentinel", "servers": f"{HOST}:{free_port()}, {sentinel.address}",
               "sentinel": "main", "sentinel_password": "watcher"}
    assert probe(weir, "redis", parameters=servers) is None
    assert 'no master is named "other"' in probe(weir, "redis", parameters=servers | {"sentinel": "other"})
    assert "WRONGPASS" in probe(weir, "redis", parameters=servers | {"sentinel_password": "wrong"})

    pipeline = Pipeline(weir, "redis", {"parameters": servers}, {"command_template": ["RPUSH", "k", "${n}"]})
    pipeline.send(*rows(range(100))).wait_settled(100)
    wait_replicated(master)
    wait_until(lambda: sentinel.command("SENTINEL", "REPLICAS", "main"), "the sentinel to know the replica")
    master.close()
    pipeline.send(*rows(range(100, 200))).wait_settled(200)
    sentinel.close()
    pipeline.send(*rows(range(200, 300))).wait_settled(300)
    assert numbers(replica, "k") == list(range(300))


class Node(Redis):
    def __init__(self):
        self.bus_port = free_port()
        super().__init__("--cluster-enabled", "yes", "--cluster-port", self.bus_port, *QUICK_REPLICAS,
                         "--cluster-node-timeout", 2000)

    @property
    def id(self):
        return self.command("CLUSTER", "MYID")

    def errors(self, kind):
        counts = self.command("INFO", "errorstats").decode().partition(f"errorstat_{kind}:count=")[2]
        return int(counts.split()[0]) if counts else 0


class Cluster:
    """Two masters, and a replica of the second."""

    def __init__(self, start_server):
        self.nodes = self.low, self.high, self.spare = [start_server(Node()) for _ in range(3)]
        self.low.command("CLUSTER", "ADDSLOTSRANGE", 0, SLOTS // 2 - 1)
        self.high.command("CLUSTER", "ADDSLOTSRANGE", SLOTS // 2, SLOTS - 1)
        for epoch, node in enumerate(self.nodes, 1):
            node.command("CLUSTER", "SET-CONFIG-EPOCH", epoch)
        for node, other in (self.low, self.high), (self.low, self.spare), (self.spare, self.high):
            node.command("CLUSTER", "MEET", HOST, other.port, other.bus_port)
        wait_until(lambda: all(b"cluster_state:ok" in node.command("CLUSTER", "INFO") for node in self.nodes),
                   "the cluster to form")
        self.spare.command("CLUSTER", "REPLICATE", self.high.id)

    def attach(self, weir, *template, **options):
        for node in self.low, self.high:
            node.command("CONFIG", "RESETSTAT")
        servers = {"redis_type": "cluster", "servers": f"{HOST}:{free_port()},{self.high.address}"}
        assert probe(weir, "redis", parameters=servers) is None
        return Pipeline(weir, "redis", {"parameters": servers}, {"command_template": template}, **options)

    def command(self, *words):
        try:
            return self.low.command(*words)
        except RedisError:
            return self.high.command(*words)


@pytest.fixture(scope="module")
def cluster(start_server):
    return Cluster(start_server)


def test_each_key_goes_straight_to_its_node_in_order(weir, cluster):
    keys = [f"k{n}" for n in range(30)] + ["{tag}a", "x{tag}{b}", "{}empty", "open{", "温度"]
    sent = [{"key": key, "n": n} for n in range(20) for key in keys]
    cluster.attach(weir, "APPEND", "${key}", "${n},").send(*sent).wait_settled(len(sent))
    assert [node.errors("MOVED") for node in (cluster.low, cluster.high)] == [0, 0]
    assert {cluster.command("GET", key) for key in keys} == {b"".join(b"%d," % n for n in range(20))}


def test_a_bad_row_costs_no_other_in_a_cluster(weir, cluster):
    cluster.command("SET", "text", "x")
    sent = [{"key": "text" if n == 4 else f"list{n % 3}", "n": n} for n in range(10)]
    pipeline = cluster.attach(weir, "RPUSH", "${key}", "${n}", **TOGETHER).send(*sent)
    pipeline.wait_settled(9, failed=1)
    assert "WRONGTYPE" in pipeline.dead_letters(1)[0]["reason"]
    assert [numbers(cluster, f"list{n}") for n in range(3)] == [[0, 3, 6, 9], [1, 7], [2, 5, 8]]


def test_a_row_whose_keys_lie_in_two_slots_holds_up_no_other(weir, cluster):
    pipeline = cluster.attach(weir, "MSET", "{${tag}}a", "1", "{${tag}}b", "2", max_backoff="20ms")
    pipeline.send({"tag": ""}, *[{"tag": "good"}] * 20).wait_settled(20, failed=1)
    assert "CROSSSLOT" in pipeline.dead_letters(1)[0]["reason"]


def test_rows_follow_a_slot_while_it_moves_and_after(weir, cluster):
    def append(first):
        pipeline.send(*({"key": key, "n": n} for n in range(first, first + 5) for key in keys))
        pipeline.wait_settled(2 * first + 10)

    keys, low, high = ["{b}early", "{b}late"], cluster.low, cluster.high
    slot = low.command("CLUSTER", "KEYSLOT", "{b}")
    pipeline = cluster.attach(weir, "APPEND", "${key}", "${n},", max_retries=0, **TOGETHER)
    append(0)
    high.command("CLUSTER", "SETSLOT", slot, "IMPORTING", low.id)
    low.command("CLUSTER", "SETSLOT", slot, "MIGRATING", high.id)
    low.command("MIGRATE", HOST, high.port, keys[0], 0, 20000)
    append(5)
    assert low.errors("ASK") and not low.errors("MOVED")

    low.command("MIGRATE", HOST, high.port, keys[1], 0, 20000)
    for node in high, low:
        node.command("CLUSTER", "SETSLOT", slot, "NODE", high.id)
    append(10)
    redirected = low.errors("MOVED")
    append(15)
    assert low.errors("MOVED") == redirected > 0
    assert {high.command("GET", key) for key in keys} == {b"".join(b"%d," % n for n in range(20))}


def test_rows_wait_for_a_replica_to_take_over_and_go_to_it(weir, cluster):
    """This ends the cluster's second master, the only one that the connector names."""
    pipeline = cluster.attach(weir, "RPUSH", "{a}rows", "${n}").send(*rows(range(100)))
    pipeline.wait_settled(100)
    wait_replicated(cluster.high)
    cluster.high.close()
    pipeline.send(*rows(range(100, 200))).wait_disconnected("")
    cluster.spare.command("CLUSTER", "FAILOVER", "TAKEOVER")
    pipeline.wait_settled(200)
    assert numbers(cluster.spare, "{a}rows") == list(range(200))
