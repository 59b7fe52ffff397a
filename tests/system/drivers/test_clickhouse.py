"""The clickhouse kind, against ClickHouse."""
import threading
from urllib.parse import parse_qs

import pytest
from conformance import Conformance, Subject, rows

from support.clickhouse import PASSWORD, USER, ClickHouse
from support.delivery import Pipeline


class Table(Subject):
    kind, bad_reason, missing_reason = "clickhouse", "Code: ", "doesn't exist"
    columns, values = "n Int32, text String", "(n, text) VALUES (${n}, '${text}')"

    def connector(self):
        return {"url": f"https://{self.server.address}", "username": USER, "password": PASSWORD,
                **self.trusting()}

    def parameters(self):
        return {"sql": f"INSERT INTO {self.name} {self.values}"}

    def create(self):
        """Under another name first: ClickHouse 18 can crash on an INSERT into a table that it is making."""
        self.server.run(f"CREATE TABLE new ({self.columns}) ENGINE = MergeTree ORDER BY n")
        self.server.run(f"RENAME TABLE new TO {self.name}")
        return self

    def stored(self):
        return self.server.select(f"SELECT * FROM {self.name} ORDER BY n")

    def mistakes(self):
        return [({"password": "wrong"}, "Wrong password"), ({"database": "absent"}, "doesn't exist"),
                *self.tls_mistakes()]


@pytest.fixture(scope="module")
def clickhouse(start_server, pki):
    return start_server(ClickHouse(pki))


@pytest.fixture
def subject(clickhouse):
    return Table(clickhouse)


class TestClickHouse(Conformance):
    pass


def test_each_type_of_value_is_written_as_a_literal(weir, subject):
    subject.columns = "n Int32, on UInt8, absent Nullable(Int8), list Array(String), inner String, day Date"
    subject.values = "VALUES (1-${n}, ${on}, ${absent}, ${list}, ${inner}, toDate(${at}))"
    subject.create().attach(weir).send(
        {"n": -2, "on": True, "list": ["a'\0"], "inner": {"b": 1}, "at": "2027-01-02"}).wait_settled(1)
    assert subject.stored() == [
        {"n": 3, "on": 1, "absent": None, "list": ["a'\0"], "inner": '{"b":1}', "day": "2027-01-02"}]


def test_rows_can_go_as_json_objects(weir, subject):
    subject.values = "FORMAT JSONEachRow"
    pipeline = subject.create().attach(weir, batch_size=3, batch_time="10s")
    pipeline.send({"n": 1, "text": "a\nb"}, {"n": "x"}, {"n": 3}).wait_settled(2, failed=1)
    assert subject.stored() == [{"n": 1, "text": "a\nb"}, {"n": 3, "text": ""}]


@pytest.mark.parametrize("bad", ["x" * 300_000, [1, "a"], [[[]]], None, 1e300, {"a": 1}],
                         ids=["long", "mixed", "nested", "null", "huge", "object"])
def test_no_odd_value_makes_the_other_rows_wait_for_good(weir, subject, bad):
    pipeline = subject.create().attach(weir, initial_backoff="1ms", max_backoff="5ms")
    pipeline.send({"n": bad, "text": "bad"}, *rows(range(20))).wait_settled(20, failed=1)
    assert subject.stored() == rows(range(20))


def test_a_batch_that_keeps_timing_out_is_sent_whole_again_and_then_in_parts(weir, target):
    def respond(request):
        if request.body.count(b"(") > 2:
            ended.wait()
        return 200

    target.respond, ended = respond, threading.Event()
    try:
        Pipeline(weir, "clickhouse", {"url": target.url, "request_timeout": "1s"},
                 {"sql": "INSERT INTO t VALUES (${n})"}, batch_size=4, batch_time="10s").send(
            *rows(range(4))).wait_settled(4)
    finally:
        ended.set()
    assert [request.body.count(b"(") for request in target.requests if b"(" in request.body][:2] == [4, 4]


def test_equal_rows_have_tokens_of_their_own_and_a_retry_has_the_same(weir, target):
    answers = [(500, {}, b"Code: 202. DB::Exception: Too many simultaneous queries")]
    target.respond = lambda request: answers.pop() if answers and b"INSERT" in request.body else 200
    pipeline = Pipeline(weir, "clickhouse", {"url": target.url}, {"sql": "INSERT INTO t VALUES (${n})"})
    for count in 1, 2:
        pipeline.send({"n": 1}).wait_settled(count)
    first, again, other = (parse_qs(request.path)["insert_deduplication_token"]
                           for request in target.requests if b"INSERT" in request.body)
    assert first == again != other


@pytest.mark.parametrize("sql", ["INSERT INTO ${t} VALUES (1)", "INSERT INTO ${t} FORMAT JSONEachRow",
                                 "ALTER TABLE t DELETE WHERE n = ${n}"])
def test_a_statement_that_is_no_insert_into_one_table_is_refused(weir, sql):
    action = {"type": "clickhouse", "name": "a", "connector": "c", "parameters": {"sql": sql}}
    assert weir.api.post("actions", action, status=400)["message"].startswith("parameters.sql: ")
