"""Lookup tables that are read through a worker. The database is an SQLite file."""
import pytest
from sql_suite import SqliteTable
from support import wait_until

JOIN = "SELECT s.id AS id, t.text AS text FROM s LEFT JOIN t ON s.id = t.n"


class Lookups:
    def __init__(self, streams):
        self.streams, self.table = streams, SqliteTable(streams.weir)

    def fill(self):
        self.table.run("CREATE TABLE readings AS "
                       "SELECT 1 AS n, 'one' AS text, 2 AS nextOne UNION SELECT 2, 'two', 1")
        return self

    def start(self, sql=JOIN, columns="", **lookup):
        self.streams.text("PUT", "/metadata/sources/sql/confKeys/db",
                          {"url": self.table.url(), "lookup": lookup})
        options = 'WITH (TYPE="sql", KIND="lookup", CONF_KEY="db", DATASOURCE="readings")'
        self.streams.run('CREATE STREAM s () WITH (DATASOURCE="in")', f"CREATE TABLE t ({columns}) {options}",
                         f"CREATE TABLE u () {options}")
        self.streams.add_rule("r", sql)
        return self

    def send(self, *ids):
        self.streams.publish("in", *({"id": id} for id in ids))

    def ask(self, *ids):
        self.send(*ids)
        return [row.get("text") for row in self.streams.receive(len(ids))]

    def wait_trouble(self, part):
        wait_until(lambda: part in self.streams.status("r").get("message", ""),
                   lambda: self.streams.status("r"))


@pytest.fixture
def lookups(streams):
    return Lookups(streams)


@pytest.mark.parametrize("settings, later", [
    ({}, ["new", "new"]), ({"cache": True, "cacheTtl": 600}, ["one", "new"]),
    ({"cache": True, "cacheMissingKey": True}, ["one", None])])
def test_a_change_is_seen_at_once_unless_the_cache_holds_the_key(lookups, settings, later):
    assert lookups.fill().start(**settings).ask(1, 3) == ["one", None]
    lookups.table.run("UPDATE readings SET text = 'new', n = 2 * n - 1")
    assert lookups.ask(1, 3) == later


def test_a_cached_answer_expires(lookups):
    assert lookups.fill().start(cache=True, cacheTtl="50ms").ask(1) == ["one"]
    lookups.table.run("UPDATE readings SET text = 'new'")
    wait_until(lambda: lookups.ask(1) == ["new"])


def test_messages_wait_in_order_across_a_crash_and_hold_up_no_other_rule(weir, streams, lookups):
    lookups.start().send(*range(3000))
    lookups.wait_trouble("table t: ")
    streams.run('CREATE STREAM other () WITH (DATASOURCE="other")')
    streams.add_rule("free", "SELECT * FROM other")
    streams.publish("other", {"a": 1})
    assert streams.receive() == [{"a": 1}]
    weir.kill("ruled")
    weir.wait_ready()
    lookups.wait_trouble("unable to open")
    lookups.fill()
    received = []
    while len(received) < 3000:
        received += [row for row in streams.receive() if "id" in row]  # the other rule's may come again
    assert received[:3] == [{"id": 0}, {"id": 1, "text": "one"}, {"id": 2, "text": "two"}]
    assert [row["id"] for row in received] == list(range(3000))


def test_a_key_may_come_from_an_earlier_lookup_and_each_message_counts_once(streams, lookups):
    lookups.fill().start("SELECT u.text AS text FROM s JOIN t ON s.id = t.n JOIN u ON t.NEXTONE = u.n",
                         columns="n bigint, NEXTONE bigint")
    assert lookups.ask(1, 2) == ["two", "one"]
    assert streams.status("r")["source_s_0_records_in_total"] == 2


@pytest.mark.parametrize("window", ["TumblingWindow(ms, 200)", "CountWindow(3)"])
def test_a_window_that_closes_while_the_database_is_away_waits_for_it(streams, lookups, window):
    lookups.start(f"SELECT t.text, count(*) AS n FROM s JOIN t ON s.id = t.n GROUP BY t.text, {window}")
    streams.publish("in", [{"id": 1}, {"id": 2}, {"id": 1}])
    lookups.wait_trouble("unable to open")
    lookups.fill()
    assert streams.receive(2) == [{"text": "one", "n": 2}, {"text": "two", "n": 1}]
    streams.publish("in", [{"id": 2}] * 3)
    assert streams.receive() == [{"text": "two", "n": 3}]


def test_what_waits_for_a_rule_that_is_deleted_becomes_a_dead_letter(weir, streams, lookups):
    lookups.start().send(1)
    lookups.wait_trouble("unable to open")
    streams.text("DELETE", "/rules/r")
    streams.text("DELETE", "/tables/t")
    assert len(wait_until(lambda: weir.api.get("dead_letters")["data"])) == 1


def test_sql_is_refused_as_anything_but_a_lookup_table(streams, lookups):
    lookups.start()
    for statement, reason in [
            ('STREAM a () WITH (TYPE="sql", CONF_KEY="db", DATASOURCE="a")', 'KIND="lookup"'),
            ('TABLE a () WITH (TYPE="sql", KIND="lookup", DATASOURCE="a")', "url: is required")]:
        assert reason in streams.refusal("POST", "/streams", {"sql": f"CREATE {statement}"})
