"""The tsdb_write block."""
from support.calls import QUICK, Calling
from support.flows import Flows, chain, node
from support.influxdb import PASSWORD, USER, InfluxDb

FIELDS = [{"name": "t", "value": "{{ msg.payload.t }}"}]


def writing(flows, connection, **config):
    flows.add_connection("db", "influxdb", **connection)
    return Calling(flows, "tsdb_write",
                   **{"server": "db", "bucket": "plant", "measurement": "air", "fields": FIELDS, **QUICK,
                      **config})


def test_points_arrive_in_influxdb_with_their_types(flows, cleanup, pki):
    server = InfluxDb(pki=pki)
    cleanup.callback(server.close)
    server.start().query("CREATE DATABASE plant")
    fields = [*FIELDS, *({"name": type, "value": {"path": "msg.payload.n"},
                          "type": type} for type in ("int", "string")),
              {"name": "bool", "value": {"expr": "msg.payload.n > 1"}, "type": "bool"}]
    call = writing(flows,
                   {"url": f"https://{server.address}", "version": 1, "username": USER, "password": PASSWORD,
                           "tls": {"cacertfile": str(pki / "ca.pem")}},
                   fields=fields, tags=[{"name": "room", "value": "{{ msg.payload.room }}"}])

    msg = call.passes({"t": 20, "n": 2, "room": "a b,c=d"})
    written = {"measurement": "air", "tags": {"room": "a b,c=d"},
               "fields": {"t": 20, "int": 2, "string": 2, "bool": True}}
    assert msg["metadata"]["tsdb_write"] == written
    point, = server.query("SELECT * FROM air", "plant")
    assert point.pop("time") // 1_000_000 == msg["ts"]
    assert point == {"measurement": "air", "room": "a b,c=d", "t": 20, "int": 2, "string": "2", "bool": True}

    call.send(*[{"t": 20.5, "n": 1}] * 50)
    call.results(50, "out")
    assert server.query("SELECT count(t) FROM air", "plant")[0]["count"] == 51
    assert "conflict" in call.fails("http_status", {"t": "warm", "n": 1}, attempts=1)["error"]["message"]


def test_version_2_gets_the_same_point_on_every_attempt_and_replay(flows, target):
    call = writing(flows, {"url": target.url, "org": "my org", "token": "t0ken"}, bucket="a&b")
    target.status = 503
    call.fails("http_status", {"t": 1}, attempts=3)
    target.status = 204
    call.replay()
    call.results(1, "out")
    assert {(each.path, each.headers["Authorization"], each.body) for each in target.requests} == {
        ("/api/v2/write?bucket=a%26b&org=my%20org", "Token t0ken", target.requests[0].body)}


def test_a_replay_keeps_the_time_of_the_first_attempt_after_a_wait(flows, target):
    flows.add_connection("db", "influxdb", url=target.url)
    flows.deploy("f", *chain(node("in", "mqtt_in", topic="in"), node("wait", "delay", ms=20),
                             node("call", "tsdb_write", server="db", bucket="b", measurement="air",
                                  fields=FIELDS)))
    target.status = 400
    flows.weir.mqtt().publish("in", {"t": 1}, qos=1)
    flows.wait_entries("f", 1, "log")
    target.status = 204
    flows.api.post("dead_letters/replay", {})
    assert target.wait_for(1)[0].body == target.requests[0].body


def test_a_point_that_cannot_be_written_fails_the_block(flows, target):
    call = writing(flows, {"url": target.url}, time="{{ msg.payload.at }}",
                   fields=[{**FIELDS[0], "type": "int"}])
    for payload in {"at": 1}, {"t": "warm", "at": 1}, {"t": 1, "at": "soon"}:
        call.fails("invalid_value", payload)
    sent, = flows.test(*call.nodes(), msg={"payload": {"t": 1, "at": 1500}})["would_send"]
    assert sent["body"] == "air t=1i 1500000000\n" and not target.connections


def test_a_private_server_is_not_dialled(weir, target):
    writing(Flows(weir), {"url": target.url}).fails("ssrf_blocked", {"t": 1})
    assert not target.connections
