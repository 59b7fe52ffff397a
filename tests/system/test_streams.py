"""Streams, tables in memory, and the options of their rules."""
import gzip
import time

import pytest

from support import wait_until
from support.streams import mqtt_sink

DEMO = 'CREATE STREAM demo () WITH (DATASOURCE="t/demo")'


def test_statements_create_show_describe_and_drop(streams):
    assert streams.run("""create stream `my stream` (id BIGINT, tags ARRAY(STRING), at STRUCT(x FLOAT),
        gain FLOAT DEFAULT -2.5) with (datasource="t/+", Shared=true, RETAIN_SIZE="3",);""") \
        == "Stream my stream is created."
    assert streams.run('CREATE TABLE seen () WITH (TYPE="memory", DATASOURCE="m", KIND="lookup", KEY="id")') \
        == "Table seen is created."
    assert (streams.run("SHOW STREAMS"), streams.run("SHOW TABLES")) == ("my stream", "seen")
    assert streams.run("DESCRIBE STREAM `my stream`").splitlines()[2:8] == [
        "id\tbigint", "tags\tarray(string)", "at\tstruct(x float)", "gain\tfloat\tDEFAULT\t-2.5", "",
        "DATASOURCE: t/+"]
    assert "Source: memory" in streams.run("EXPLAIN TABLE seen")

    shown = streams.api.get("/streams/my%20stream")
    assert shown["Options"] == {"datasource": "t/+", "shared": True, "retainSize": 3}
    assert shown["StreamFields"][1] == {
        "Name": "tags", "FieldType": {"Type": "array", "ElementType": "string"}}
    assert streams.api.get("/streams/my%20stream/schema")["at"] == {
        "type": "struct", "properties": {"x": {"type": "float"}}}
    assert streams.api.get("/streamdetails") == [{"name": "my stream", "type": "mqtt", "format": "json"}]
    assert (streams.api.get("/tables?kind=lookup"), streams.api.get("/tables?kind=scan")) == (["seen"], [])

    assert streams.run("DROP TABLE seen") == "Table seen is dropped."
    assert streams.api.get("/tables/seen", status=404) == {
        "error": 1002, "message": "Table seen is not found"}


def test_a_definition_that_cannot_work_is_refused_with_its_cause(streams):
    streams.run(DEMO)
    for sql, cause in {
        DEMO: "already exists",
        'CREATE STREAM s (a INT) WITH (DATASOURCE="t")': "line 1, column 20: expected BIGINT",
        'CREATE STREAM s (a FLOAT, a FLOAT) WITH (DATASOURCE="t")': "a is given twice",
        'CREATE STREAM s (a BIGINT DEFAULT "x") WITH (DATASOURCE="t")': "DEFAULT: expected bigint",
        'CREATE STREAM s (a BIGINT) WITH (DATASOURCE="t", TIMESTAMP="ts")': "there is no column ts",
        'CREATE STREAM s () WITH (DATASOURCE="t/#/x")': "DATASOURCE",
        'CREATE STREAM s () WITH (DATASOURCE="t", COLOUR="red")': "COLOUR",
        'CREATE STREAM s () WITH (DATASOURCE="t", TYPE="edgex")': "TYPE: expected one of file, kafka, memory",
        'CREATE STREAM s () WITH (DATASOURCE="t", EXTRA=\'{"server": "ws://127.0.0.1:9"}\')': "server:",
        'CREATE STREAM s () WITH (DATASOURCE="t", EXTRA=\'{"password": "x"}\')': "keep secrets under",
        'CREATE TABLE s () WITH (DATASOURCE="t", TYPE="memory", KIND="lookup")': "KEY: is required",
        'CREATE TABLE s () WITH (DATASOURCE="a.json")': "streams.directories",
        "CREATE STREAM s (a " + "ARRAY(" * 1000: "nests more than",
    }.items():
        answer = streams.api.post("/streams", {"sql": sql}, status=400)
        assert answer["error"] == 3000 and cause in answer["message"]
    assert streams.api.get("/streams") == ["demo"]


def test_a_row_that_does_not_fit_fails_alone_and_is_counted(streams):
    streams.run("""CREATE STREAM demo (id BIGINT, on_ BOOLEAN DEFAULT true, at STRUCT(xs ARRAY(FLOAT)))
        WITH (DATASOURCE="t/demo", STRICT_VALIDATION="true")""")
    streams.add_rule("r", "SELECT * FROM demo", sendError=True)
    at = {"xs": [1]}
    streams.publish("t/demo", [{"id": 1.5, "at": at}, {"id": 2, "at": at, "extra": 0}], {"at": at},
                    {"id": 3, "at": {"xs": [1, "x"]}}, "not JSON")
    *rows, unreadable = streams.receive(5)
    assert rows == [{"error": "column id: expected bigint, not 1.5"}, {"id": 2, "on_": True, "at": at},
                    {"error": "column id: is missing"},
                    {"error": 'column at: column xs: item 1: expected float, not "x"'}]
    assert list(unreadable) == ["error"]
    status = streams.status("r")
    assert [status[f"source_demo_0_{name}_total"] for name in ("records_in", "records_out", "exceptions")] \
        == [5, 1, 4]
    assert status["source_demo_0_last_exception"] == unreadable["error"]


def test_each_node_shows_its_own_last_exception(streams, target):
    target.status = 400
    streams.run('CREATE STREAM demo () WITH (DATASOURCE="t/demo")')
    streams.add_rule("r", "SELECT abs(n) AS n FROM demo", {"rest": {"url": target.url}})
    streams.publish("t/demo", {"n": 1}, {"n": "text"}, "not JSON")
    status = streams.wait_for_status("r", sink_rest_0_0_exceptions_total=1, source_demo_0_exceptions_total=1)
    source, stage, sink = [text for name, text in status.items() if name.endswith("last_exception")]
    assert "JSON" in source and "abs" in stage and "400" in sink
    assert all(time > 0 for name, time in status.items() if name.endswith("last_exception_time"))


def test_event_time_is_read_in_the_streams_format(streams):
    streams.run('CREATE STREAM demo () WITH (DATASOURCE="t/demo", TIMESTAMP="at", '
                'TIMESTAMP_FORMAT="dd.MM.yyyy HH:mm:ss.SSSZ")')
    streams.add_rule("r", "SELECT count(*) AS n, avg(v) AS v, window_start() AS start FROM demo "
                     "GROUP BY TUMBLINGWINDOW(ss, 10)", isEventTime=True)
    rows = [{"at": f"01.01.2024 01:00:{at}+0100", "v": v}
            for at, v in [("00.000", 1), ("09.999", 2), ("10.000", 7), ("20.000", 0)]]
    streams.publish("t/demo", rows[0], {"v": 9}, {"at": "soon", "v": 9}, *rows[1:])
    assert streams.receive(2) == [{"n": 2, "v": 1.5, "start": 1704067200000},
                                  {"n": 1, "v": 7, "start": 1704067210000}]
    assert streams.status("r")["source_demo_0_exceptions_total"] == 2


def test_options_shape_what_is_sent(streams):
    streams.run(DEMO)
    streams.add_rule("r", "SELECT a, b FROM demo", sendMetaToSink=True, sendNilField=True, debug=True,
                     concurrency=2, bufferLength=10, qos=2, checkpointInterval=300000, cron="", duration="",
                     planOptimizeStrategy={"enableIncrementalWindow": True}, restartStrategy={"jitter": 0.3})
    streams.publish("t/demo", {"a": 1})
    [row] = streams.receive()
    assert (row.pop("__meta")["topic"], row) == ("t/demo", {"a": 1, "b": None})
    assert 'rule r reads {"a":1}' in streams.weir.log

    for options, cause in [
        ({"isEventTime": True}, "has no TIMESTAMP"),
        ({"cron": "* * * * *"}, "needs a duration"),
        ({"cron": "61 * * * *", "duration": "1s"}, "the minute"),
        ({"cronDatetimeRange": [{"begin": "2030-01-01 00:00:00"}]}, "cronDatetimeRange[0]"),
        ({"qos": 3}, "qos"),
        ({"sendMetaToSink": True}, "without a window"),
        ({"logFilename": "x"}, "logFilename"),
    ]:
        rule = {"id": "bad", "sql": "SELECT * FROM demo GROUP BY TUMBLINGWINDOW(ss, 1)",
                "actions": [{"nop": {}}]}
        assert cause in streams.refusal("POST", "/rules", {**rule, "options": options})


def test_a_schedule_goes_by_when_a_message_arrived(streams):
    streams.run(DEMO)
    now = int(time.time() * 1000)
    streams.add_rule("later", "SELECT 1 AS later FROM demo", cron="0 0 1 1 *", duration="1s",
                     cronDatetimeRange=[{"begin": "2090-01-01 00:00:00", "end": "2091-01-01 00:00:00"}])
    streams.add_rule("over", "SELECT 1 AS old FROM demo",
                     cronDatetimeRange=[{"beginTimestamp": 1, "endTimestamp": now}])
    streams.add_rule("always", "SELECT n FROM demo", cron="* * * * * *", duration="1s")
    assert [rule["status"] for rule in streams.api.get("/rules")] == [
        "running", "stopped: waiting for next schedule.", "stopped"]
    new_year = time.mktime((2090, 1, 1, 0, 0, 0, 0, 0, -1))
    assert streams.status("later")["nextStartTimestamp"] == new_year * 1000

    streams.add_rule("brief", "SELECT n AS brief FROM demo", duration="2s")
    streams.weir.freeze("ruled")
    streams.publish("t/demo", {"n": 1})
    deadline = time.time() + 2
    wait_until(lambda: time.time() > deadline)
    streams.publish("t/demo", {"n": 2}, {"n": 3})
    streams.weir.thaw()
    assert streams.receive(4) == [{"n": 1}, {"brief": 1}, {"n": 2}, {"n": 3}]
    assert streams.status("brief")["status"] == "stopped"


def test_no_window_is_sent_between_runs(streams):
    streams.run(DEMO)
    sql = "SELECT count(*) AS {} FROM demo GROUP BY TUMBLINGWINDOW(ms, 20)"
    streams.add_rule("over", sql.format("old"), cronDatetimeRange=[{"beginTimestamp": 1, "endTimestamp": 2}])
    streams.add_rule("always", sql.format("n"))
    streams.publish("t/demo", {})
    streams.receive(3)
    status = streams.status("over")
    assert (status["source_demo_0_records_in_total"], status["sink_mqtt_0_0_records_in_total"]) == (0, 0)


@pytest.mark.parametrize("qos, first_window", [(0, [4, 5, 6]), (1, [1, 3, 4])])
def test_a_stop_keeps_a_window_and_a_restart_does_with_qos(streams, qos, first_window):
    streams.run(DEMO)
    streams.add_rule("r", "SELECT collect(n) AS ns FROM demo GROUP BY COUNTWINDOW(3)", qos=qos)
    for n, verb in enumerate(["stop", "start", "restart"], 1):
        streams.publish("t/demo", {"n": n})
        streams.text("POST", f"/rules/r/{verb}")
    streams.publish("t/demo", {"n": 4}, {"n": 5}, {"n": 6})
    assert streams.receive() == [{"ns": first_window}]


def test_rules_make_a_pipeline_through_memory(streams):
    streams.run(DEMO, 'CREATE STREAM hot () WITH (TYPE="memory", DATASOURCE="stage/+")')
    streams.add_rule("first", "SELECT t FROM demo WHERE t > 30", {"memory": {"topic": "stage/hot"}})
    streams.add_rule("second", "SELECT avg(t) AS t FROM hot GROUP BY COUNTWINDOW(2)")
    streams.api.add_rule('SELECT * FROM "$memory/#"')
    streams.publish("$memory/stage/forged", {"t": 1000})
    streams.publish("t/demo", {"t": 31}, {"t": 5}, {"t": 34})
    assert streams.receive() == [{"t": 32.5}]


def test_a_lookup_table_follows_row_kinds_and_survives_a_kill(streams):
    streams.run(DEMO, 'CREATE STREAM edits () WITH (DATASOURCE="t/edits")',
                'CREATE TABLE sites () WITH (TYPE="memory", DATASOURCE="sites", KIND="lookup", KEY="id")')
    streams.add_rule("edit", "SELECT * FROM edits",
                     {"memory": {"topic": "sites", "rowkindField": "kind", "keyField": "id"}})
    streams.add_rule("r", "SELECT demo.id, sites.name FROM demo LEFT JOIN sites ON demo.id = sites.id")
    streams.publish("t/edits", *({"id": id, "name": f"old {id}"} for id in (1, 2, 3)),
                    {"id": 2, "name": "new", "kind": "update"}, {"id": 3, "kind": "delete"})
    expected = [{"id": 1, "name": "old 1"}, {"id": 2, "name": "new"}, {"id": 3}]
    streams.publish("t/demo", {"id": 1}, {"id": 2.0}, {"id": 3})
    assert streams.receive(3) == expected

    streams.weir.restart("ruled")
    streams.publish("t/demo", {"id": 1}, {"id": 2}, {"id": 3}, {"id": "last"})
    rows = []
    while rows[-1:] != [{"id": "last"}]:
        rows += streams.receive()
    assert rows[-4:-1] == expected


def test_a_scan_table_keeps_its_last_rows(streams):
    streams.run(DEMO, 'CREATE TABLE limits () WITH (TYPE="mqtt", DATASOURCE="t/limits", RETAIN_SIZE="1")')
    streams.add_rule("r", "SELECT t, most FROM demo CROSS JOIN limits WHERE t > most")
    streams.publish("t/limits", {"most": 10}, {"most": 20})
    streams.publish("t/demo", {"t": 15}, {"t": 25})
    assert streams.receive() == [{"t": 25, "most": 20}]


def test_payloads_are_unpacked_and_decoded_by_the_streams_settings(streams):
    settings = {"server": f"tcp://localhost:{streams.weir.mqtt_port}", "decompression": "gzip",
                "fields": ["id", "name"]}
    streams.text("PUT", "/metadata/sources/mqtt/confKeys/packed", settings)
    streams.run('CREATE STREAM demo (id BIGINT, name STRING) WITH (DATASOURCE="$share/g/t/demo", '
                'FORMAT="delimited", DELIMITER=";", CONF_KEY="packed")',
                'CREATE STREAM raw (data BYTEA) WITH (DATASOURCE="t/raw", FORMAT="binary")')
    streams.add_rule("r", "SELECT * FROM demo")
    streams.add_rule("raw", "SELECT numbytes(data) AS n FROM raw")
    streams.publish("t/demo", gzip.compress(b"7;007"))
    streams.publish("t/raw", b"\xff\x00\x01")
    assert streams.receive(2) == [{"id": 7, "name": "007"}, {"n": 3}]


def test_a_stream_follows_its_schema_and_keeps_it_from_deletion(streams):
    def schema(fields):
        return {"name": "plant", "content": f'syntax = "proto3"; message Reading {{ {fields} }}'}
    streams.text("POST", "/schemas/protobuf", schema("int32 a = 1;"), 201)
    streams.run('CREATE STREAM demo () WITH (DATASOURCE="t", FORMAT="protobuf", SCHEMAID="plant.Reading")')
    streams.add_rule("quiet", "SELECT a FROM demo", {"nop": {}})
    streams.status("quiet")
    assert "uses it" in streams.refusal("DELETE", "/schemas/protobuf/plant")
    streams.text("PUT", "/schemas/protobuf/plant", schema("int32 a = 1; int32 b = 2;"))
    streams.add_rule("r", "SELECT b FROM demo")
    streams.publish("t", b"\x08\x01\x10\x02")
    assert streams.receive() == [{"b": 2}]


def test_a_rule_that_fails_on_every_row_stops_no_other(streams):
    streams.run(DEMO)
    streams.add_rule("failing", "SELECT 1 / zero AS x FROM demo")
    streams.add_rule("r", "SELECT newuuid() AS id FROM demo")
    streams.publish("t/demo", [{"zero": 0}] * 3)
    assert len({row["id"] for row in streams.receive(3)}) == 3
    status = streams.status("failing")
    assert (status["status"], status["op_2_project_0_exceptions_total"]) == ("running", 3)


def test_a_left_join_in_a_hopping_window(streams):
    streams.run(*(f'CREATE STREAM {name} () WITH (DATASOURCE="t/{name}", TIMESTAMP="timestamp")'
                  for name in ("demo", "demo1")))
    streams.add_rule("r", """SELECT demo.temperature, demo1.temp FROM demo
        LEFT JOIN demo1 ON demo.timestamp = demo1.timestamp WHERE demo.temperature > demo1.temp
        GROUP BY demo.temperature, HOPPINGWINDOW(ss, 20, 10)""", mqtt_sink("out/r", sendSingle=False),
                     isEventTime=True)
    for at, temperature in [(1000, 30), (2000, 10), (11000, 0)]:
        streams.publish("t/demo", {"timestamp": 1704067200000 + at, "temperature": temperature})
        streams.publish("t/demo1", {"timestamp": 1704067200000 + at, "temp": 20})
    assert streams.receive() == [[{"temperature": 30, "temp": 20}]]
