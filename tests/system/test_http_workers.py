"""Workers that stop, lose ruled, serve only some connectors, or join from another host."""
import signal
import subprocess

from support import HOST, WEIR, free_port, wait_until
from support.delivery import Pipeline


def test_a_stopping_worker_finishes_the_request_under_way(weir, target):
    def answer_once_stopping(request):
        wait_until(lambda: "stopping on SIGTERM" in weir.log)
        return 200

    target.respond = answer_once_stopping
    pipeline = Pipeline(weir, "http", {"url": target.url, "pool_size": 1}).send({"n": 0}, {"n": 1})
    wait_until(lambda: target.requests, "the first request")
    weir.kill("sinkd", signal.SIGTERM)
    pipeline.wait_settled(2)
    assert [request.json["n"] for request in target.requests] == [0, 1]


def test_a_stopping_worker_does_not_wait_for_a_silent_target(weir, target):
    target.stall()
    pipeline = Pipeline(weir, "http", {"url": target.url, "request_timeout": "1h"}).send({})
    wait_until(lambda: target.requests, "the request")
    weir.kill("sinkd", signal.SIGTERM)
    target.resume()
    pipeline.wait_settled(1)


def test_a_worker_outlives_ruled_with_requests_under_way(weir, target):
    target.stall()
    Pipeline(weir, "http", {"url": target.url, "pool_size": 2}).send(*({"n": n} for n in range(50)))
    wait_until(lambda: len(target.requests) == 2, "both connections to be busy")
    worker = weir.pid("sinkd")

    weir.restart("ruled")
    target.resume()
    wait_until(lambda: len({request.json["n"] for request in target.accepted}) == 50, "every row")
    assert len({request.key for request in target.requests}) == 50
    assert weir.pid("sinkd") == worker


def test_a_worker_serves_only_the_connectors_listed_for_it(start_weir, target):
    weir = start_weir({"sinkd.connectors": ["near"],
                       "sinkd.instances": [{"name": "b", "connectors": ["far"]}]})
    near, far = (Pipeline(weir, "http", {"url": target.url}, {"path": name}, name)
                 for name in ("near", "far"))
    far.send({})
    near.send({}).wait_settled(1)
    assert [request.path for request in target.requests] == ["/near"]

    weir.spawn("sinkd", "--name", "b")
    far.wait_settled(1)


def test_only_a_worker_with_a_listed_key_joins_over_tcp(start_weir, make_weir, target, tmp_path):
    keys = {name: subprocess.check_output([WEIR, "keygen", tmp_path / name], text=True).split()[-1]
            for name in ("ruled", "listed", "stranger")}
    address = f"{HOST}:{free_port()}"
    weir = start_weir({"sinkd.connectors": ["none"], "listeners.workers": {
        "bind": address, "secret_key_file": tmp_path / "ruled", "keys": [keys["listed"]]}})
    pipeline = Pipeline(weir, "http", {"url": target.url}).send({})

    def join(name):
        host = make_weir({"sinkd": {"connect": f"tcp://{address}", "server_key": keys["ruled"],
                                    "secret_key_file": tmp_path / name}})
        host.spawn("sinkd", "--name", name)
        return host

    stranger = join("stranger")
    wait_until(lambda: keys["stranger"] in weir.log, "ruled to refuse the key")
    assert not target.requests and "joined ruled" not in stranger.log
    join("listed")
    pipeline.wait_settled(1)


def test_a_console_connector_writes_rows_to_the_log(weir):
    weir.api.post("/api/v1/connectors", {"id": "shown", "kind": "console", "config": {}})
    weir.api.post("/api/v1/rules", {"name": "show", "topic_filter": "t",
                                    "actions": [{"type": "forwardconnector", "connector_id": "shown"}]})
    weir.mqtt().publish("t", "first\nsecond" + "x" * 5000, qos=1)
    line = wait_until(lambda: [line for line in weir.log.splitlines() if "first" in line])[0]
    assert "second" in line and len(line) < 1200
