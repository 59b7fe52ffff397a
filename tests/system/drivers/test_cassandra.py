"""The Cassandra driver, against a fake that Apache's own driver also works with."""
from datetime import date, datetime
from decimal import Decimal
from uuid import UUID

import pytest
from cassandra.auth import PlainTextAuthProvider
from cassandra.cluster import Cluster
from conformance import TOGETHER, Conformance, Subject, rows, wait_stored
from support import wait_until
from support.cassandra_fake import INVALID, Cassandra
from support.delivery import probe
from support.local import HOST, free_port

TIMEUUID = "d2177dd0-eaa2-11de-a572-001b779c76e3"
# A type, a value in a row, and what stands for the same in Apache's driver.
SAME = [("int", "-7", -7), ("tinyint", -128, -128), ("smallint", 3.0, 3), ("bigint", 2**63 - 1, 2**63 - 1),
        ("counter", 5, 5), ("float", 1.5, 1.5), ("double", 3, 3.0), ("double", "-2.5e-3", -0.0025),
        ("boolean", "TRUE", True), ("boolean", 0, False), ("ascii", 12, "12"), ("blob", "温", "温".encode()),
        ("text", {"a": [1]}, '{"a":[1]}'), ("text", None, None), ("inet", "10.1.2.3", "10.1.2.3"),
        ("inet", "::1", "::1"), ("uuid", "ab" * 16, UUID("ab" * 16)), ("timeuuid", TIMEUUID, UUID(TIMEUUID)),
        ("timestamp", 1700000000123, 1700000000123), ("date", "1969-12-31", date(1969, 12, 31)),
        ("timestamp", "2027-01-02T15:04:05.5+01:00", datetime(2027, 1, 2, 14, 4, 5, 500000)),
        ("date", -1, date(1969, 12, 31)), ("time", "15:04:05.000000678", "15:04:05.000000678"),
        *(("varint", n, n) for n in (0, 127, 128, -1, -128, -129, 2**64 - 1)),
        ("varint", 3.0, 3), ("decimal", "1.5E+30", Decimal("1.5e30")), ("decimal", 1e-07, Decimal("1e-7")),
        ("varint", str(-10**40), -10**40), ("decimal", 21.5, Decimal("21.5")),
        ("decimal", "-0.010", Decimal("-0.010")), ("decimal", "1.5e30", Decimal("1.5e30")),
        (("list", "int"), [1, "2"], [1, 2]), (("set", "text"), '["a"]', ["a"]),
        (("map", "int", ("list", "float")), {"1": [2]}, {1: [2.0]}),
        (("tuple", "int", "text"), [None, "a"], (None, "a")),
        (("udt", {"x": "int", "y": "text"}), {"y": "b"}, (None, "b"))]
UNFIT = [("int", 2**31), ("tinyint", -129), ("bigint", 2**63), ("int", 1.5), ("int", True), ("float", 1e39),
         ("boolean", 2), ("ascii", "é"), ("inet", "1.2.3"), ("uuid", "ab"), ("timeuuid", "ab" * 16),
         ("timestamp", "soon"), ("date", "2027-02-30"), ("time", "25:00:00"), ("varint", "1.5"),
         ("decimal", "1e"), ("decimal", "9" * 1001), (("list", "int"), [None]), (("list", "int"), {}),
         (("tuple", "int"), [1, 2]), (("udt", {"x": "int"}), {"z": 1})]


class Table(Subject):
    kind, deduplicates = "cassandra", True
    bad_reason, missing_reason = "n: expected an integer of 32 bits", "unconfigured table"
    columns = {"n": "int", "text": "text"}

    def connector(self):
        return {"servers": self.server.address, "keyspace": "plant", "username": "weir",
                "password": self.server.password, **self.trusting()}

    def insert(self, marker):
        values = ", ".join(marker.format(name) for name in self.columns)
        return f"INSERT INTO {self.name} ({', '.join(self.columns)}) VALUES ({values})"

    def parameters(self):
        return {"cql": self.insert("${{{}}}")}

    def create(self, *types):
        if types:
            self.columns = {f"c{i}": type for i, type in enumerate(types)}
        self.server.tables[self.name] = self.columns
        return self

    def stored(self):
        return self.server.rows(self.name)

    def mistakes(self):
        return [({"password": "wrong"}, "are incorrect"), ({"keyspace": "other"}, "does not exist"),
                ({"username": "", "password": ""}, "asks for a login"), *self.tls_mistakes()]


@pytest.fixture(scope="module")
def server(start_server, pki):
    return start_server(Cassandra(pki))


@pytest.fixture
def subject(server):
    server.reset()
    yield Table(server)
    assert not server.faults


class TestCassandra(Conformance):
    pass


def test_each_type_has_the_bytes_that_apaches_driver_gives_it(weir, subject):
    types, ours, theirs = zip(*SAME)
    subject.create(*types).attach(weir).send(dict(zip(subject.columns, ours))).wait_settled(1)
    with Cluster([HOST], subject.server.port, protocol_version=4, schema_metadata_enabled=False,
                 token_metadata_enabled=False,
                 auth_provider=PlainTextAuthProvider("weir", subject.server.password)) as cluster:
        session = cluster.connect("plant")
        session.execute(session.prepare(subject.insert("?")), theirs)
    (our_stamp, _, our_cells, consistency), (their_stamp, _, their_cells, _) = subject.server.writes
    assert list(zip(types, our_cells)) == list(zip(types, their_cells))
    assert 0 < their_stamp - our_stamp < 120e6 and consistency == 6


def test_a_value_that_does_not_fit_is_rejected_by_its_columns_name(weir, subject):
    pipeline = subject.create("int", *(type for type, _ in UNFIT)).attach(weir)
    pipeline.send(*({"c0": 1, f"c{i}": value} for i, (_, value) in enumerate(UNFIT, 1)))
    pipeline.wait_settled(0, failed=len(UNFIT))
    named = {letter["reason"].split(":")[0] for letter in pipeline.dead_letters(len(UNFIT))}
    assert named == set(subject.columns) - {"c0"} and not subject.server.writes


def test_the_last_row_wins_and_each_has_its_verdict_in_whatever_order_the_node_works(weir, subject):
    subject.create().server.reverses = 10
    sent = [{"n": None if n == 2 else 1, "text": f"row {n}"} for n in range(10)]
    pipeline = subject.attach(weir, **TOGETHER).send(*sent)
    pipeline.wait_settled(9, failed=1)
    letter, = pipeline.dead_letters(1)
    assert "Invalid null value" in letter["reason"] and "row 2" in str(letter)
    assert subject.stored() == sent[-1:]


def test_a_row_that_goes_again_does_not_undo_a_later_one(weir, subject):
    failures = [(0x1100, "timed out"), (0x1001, "overloaded"), (0x2500, "unprepared"), (0, "a bug"),
                (INVALID, "Provided value ONE is not allowed for write consistency levels")]
    subject.create().server.fail = lambda values: values[1] == b"old" and failures and failures.pop()
    subject.attach(weir, batch_size=2, batch_time="1s").send(
        {"n": 1, "text": "old"}, {"n": 1, "text": "new"}).wait_settled(2)
    assert subject.stored() == [{"n": 1, "text": "new"}] and not failures


def test_rows_wait_for_a_replica_whose_disk_is_full_though_others_take_theirs(weir, subject):
    full = INVALID, "Guardrail replica_disk_usage violated: Write request failed because disk usage exceeds"
    refused = []
    subject.create().server.fail = lambda values: values[1] == b"row 0" and (refused.append(1) or full)
    pipeline = subject.attach(weir, initial_backoff="1ms", max_backoff="2ms").send(*rows(range(5)))
    wait_until(lambda: len(refused) > 30 or pipeline.metrics["failed"], "many tries")
    subject.server.fail = lambda values: None
    pipeline.wait_settled(5)


def test_a_value_that_a_built_in_function_refuses_is_rejected_at_once_but_not_a_users(weir, subject):
    failures = [(0x1400, "Could not decode JSON string", "system", "fromjson", ""),
                (0x1400, "ran longer than 1500ms", "plant", "scale", "")]
    subject.create().server.fail = lambda values: failures and failures.pop()
    pipeline = subject.attach(weir, batch_size=1).send(*rows(range(2)))
    pipeline.wait_settled(1, failed=1)
    assert "Could not decode" in pipeline.dead_letters(1)[0]["reason"] and subject.stored() == rows([1])


@pytest.mark.parametrize("code", [0x1001, 0x1100])
def test_batches_shrink_while_they_are_too_much_for_a_node(weir, subject, code):
    seen = []
    subject.create().server.fail = lambda values: seen.append(values[1]) or (code, "too much at once")
    pipeline = subject.attach(weir, **TOGETHER | {"batch_time": "1s"}).send(*rows(range(10)))
    wait_until(lambda: seen[-3:] == [b"row 0"] * 3, "batches of one row")
    subject.server.fail = lambda values: None
    pipeline.wait_settled(10)


def test_a_node_that_is_down_is_passed_over(weir, subject):
    servers = {"servers": f"{HOST}:{free_port()}, {subject.server.address}", "ssl": {}}
    assert probe(weir, "cassandra", **subject.connector() | servers) is None
    subject.create().attach(weir, servers).send(*rows(range(5))).wait_settled(5)
    wait_stored(subject, rows(range(5)))


def test_no_answer_and_no_strange_one_counts_as_delivered(weir, subject):
    void, garbled = b"\0\0\0\1", {}
    subject.create().server.garble = lambda frame: garbled["as"](frame) if frame.endswith(void) else frame
    pipeline = None
    for reason, garbled["as"] in [("request_timeout", lambda frame: b""),
                                  ("does not fit", lambda frame: frame[:2] + b"\x7f" + frame[3:]),
                                  ("over 4MB", lambda frame: frame[:5] + b"\x7f\0\0\0"),
                                  ("cannot be read", lambda frame: frame[:5] + bytes(4))]:
        pipeline = pipeline or subject.attach(weir, {"request_timeout": "1s"}).send(*rows([2]))
        pipeline.wait_disconnected(reason)
    assert pipeline.metrics["success"] == 0
    garbled["as"] = bytes
    pipeline.wait_settled(1)


def test_rows_wait_while_a_column_has_a_type_that_cannot_be_bound(weir, subject):
    subject.create("int", "duration").attach(weir).send({"c0": 1}).wait_disconnected("c1: its type")


def test_a_statement_that_writes_nothing_is_refused(weir, subject):
    weir.api.post("connectors", {"type": "cassandra", "name": "c", **subject.connector()})
    answer = weir.api.call("POST", "actions", {"type": "cassandra", "name": "a", "connector": "c",
                                               "parameters": {"cql": "SELECT * FROM t"}})
    assert answer.status == 400 and "expected INSERT" in answer.text
