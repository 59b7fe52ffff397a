"""Several sinkd workers: sharing the load, coming and going, and joining from another host."""
import subprocess

from support import HOST, WEIR, free_port, wait_until
from test_outbox import forward, numbers, send, settled


def workers(weir):
    return {each["name"]: each for each in weir.api.get("workers")}


def joined(weir, name):
    return wait_until(lambda: workers(weir).get(name), f"{name} to join")


def test_workers_join_and_leave_under_load_with_nothing_lost(weir, target):
    action = forward(weir, target)
    send(weir, range(6000))
    for name, end in ("first", "kill"), ("second", "terminate"):
        process = weir.spawn("sinkd", "--name", name)
        wait_until(lambda: joined(weir, name)["delivered"] or send(weir, range(200)), f"{name} to deliver")
        getattr(process, end)()
        process.wait()
        wait_until(lambda: name not in workers(weir), f"{name} to leave")
    settled(weir, action, queuing=0, inflight=0, failed=0)
    assert set(numbers(target.accepted)) == set(range(6000))


def test_work_spreads_over_all_workers(start_weir, target):
    weir = start_weir({"sinkd.workers": 4})
    wait_until(lambda: len(workers(weir)) == 4)
    action = forward(weir, target)
    target.stall()
    send(weir, range(400))
    settled(weir, action, inflight=100)
    assert [each["inflight"] for each in workers(weir).values()] == [25] * 4
    target.resume()
    settled(weir, action, success=400)
    assert sum(each["delivered"] for each in workers(weir).values()) == 400


def test_a_frozen_workers_rows_go_to_another(weir, target):
    action = forward(weir, target)
    weir.freeze("sinkd")
    send(weir, range(20))
    settled(weir, action, inflight=20)
    weir.spawn("sinkd", "--name", "relief")
    assert set(numbers(target.wait_for(20))) == set(range(20))


def test_a_worker_serves_only_its_own_connectors(start_weir, start_target):
    weir = start_weir({"sinkd.connectors": ["near"],
                       "sinkd.instances": [{"name": "other", "connectors": ["http:far"]}]})
    near, far = start_target(), start_target()
    forward(weir, near, "near"), forward(weir, far, "far")
    send(weir, range(5))
    near.wait_for(5)
    settled(weir, "far", queuing=5)
    assert "worker" in weir.api.get("actions/far")["status_reason"]

    weir.spawn("sinkd", "--name", "other")

    settled(weir, "far", success=5)
    assert (workers(weir)["other"]["delivered"], workers(weir)["other"]["connectors"]) == (5, ["http:far"])


def keygen(path):
    return subprocess.check_output([WEIR, "keygen", path], text=True).split()[-1]


def test_a_remote_worker_needs_a_listed_key(make_weir, target, tmp_path):
    keys = {name: keygen(tmp_path / name) for name in ("ruled", "friend", "stranger")}
    address = f"{HOST}:{free_port()}"
    weir = make_weir({"sinkd.connectors": ["none"], "listeners.workers": {
        "bind": address, "secret_key_file": tmp_path / "ruled", "keys": [keys["friend"]]}}).start()
    forward(weir, target)
    send(weir, range(5))

    def start_remote(name):
        host = make_weir({"sinkd": {"connect": f"tcp://{address}", "server_key": keys["ruled"],
                                    "secret_key_file": tmp_path / name}})
        host.spawn("sinkd", "--name", name)

    start_remote("stranger")
    wait_until(lambda: keys["stranger"] in weir.log, "the refusal")
    assert "stranger" not in workers(weir) and target.requests == []

    start_remote("friend")
    target.wait_for(5)
    assert workers(weir)["friend"]["remote"] is True
