"""What a newcomer runs first, and what scripts written for other brokers rely on."""
import re
import subprocess
import time

from support import BUILD, PATIENCE, ROOT, wait_until
from support.packets import SUBSCRIBE, packet, string, u16

ROUNDS = 50
README_ROW = '{"device":"boiler","temp":92}'


def paste(commands, directory):
    return subprocess.run(["bash", "-ec", commands], cwd=directory, check=True, timeout=PATIENCE, text=True,
                          stdout=subprocess.PIPE).stdout


def test_the_readme_example_prints_its_row(start_weir):
    weir = start_weir(env={"WEIR_API_KEY": None})
    readme = (ROOT / "README.md").read_text()
    example = re.search(r"```sh\n(curl .*?)```", readme, re.S)[1]
    example = re.sub(r"mosquitto_[ps]ub", rf"\g<0> -p {weir.mqtt_port}", example)
    assert README_ROW in readme
    assert paste(example.replace("18083", str(weir.api_port)), weir.dir).splitlines()[-1] == README_ROW


def test_scripts_run_prints_an_example_that_works_as_pasted(make_weir):
    weir = make_weir()
    run = weir.launch(ROOT / "scripts/run", WEIR_BUILD=BUILD, WEIR_DATA=weir.dir / "my data",
                      MQTT_PORT=weir.mqtt_port, API_PORT=weir.api_port)

    def printed_example():
        assert run.poll() is None, "scripts/run has ended"
        return re.search(r"^curl .*^mosquitto_sub .*?\n", weir.log, re.S | re.M)
    example = wait_until(printed_example, "the example")
    assert paste(example[0], "/").splitlines()[-1] == README_ROW


def test_a_v1_rule_republishes_hot_readings_as_soon_as_it_is_created(weir):
    for _ in range(ROUNDS):
        rule = weir.api.post("/api/v1/rules", {
            "name": "docs-hot-republish", "topic_filter": "docs/in",
            "sql_query": 'SELECT device, temp FROM "docs/in" WHERE temp > 80.0',
            "actions": [{"type": "republish", "topic": "docs/out", "qos": 0}]}, status=201)

        # Simple scripts take each packet with one read.
        reader, writer = weir.mqtt_socket(), weir.mqtt_socket()
        for client, name in (reader, "reader"), (writer, "writer"):
            client.send(client.connect_packet(name, keep_alive=60))
            assert client.socket.recv(4) == b"\x20\x02\x00\x00"
        reader.send(packet(SUBSCRIBE, u16(1) + string("docs/out") + b"\0", 2))
        assert reader.socket.recv(5) == b"\x90\x03\x00\x01\x00"

        writer.publish_all("docs/in", [{"device": "fan", "temp": 80}, {"device": "heater-1", "temp": 90}])
        assert reader.socket.recv(200) == reader.publish_packet("docs/out", '{"device":"heater-1","temp":90}')
        weir.api.delete(f"/api/v1/rules/{rule['id']}", status=204)
        reader.close()
        writer.close()


def test_a_webhook_action_batches_two_rows_counts_them_and_resets(weir, start_target):
    api, publisher, target = weir.api, weir.mqtt(), start_target(protocol="HTTP/1.0")
    for _ in range(ROUNDS):
        target.requests.clear()
        api.post("connectors", {"name": "hook", "type": "webhook", "url": target.url}, status=201)
        api.post("actions", {
            "name": "rows", "type": "webhook", "connector": "hook", "parameters": {"path": "/docs"},
            "resource_opts": {"batch_size": 2, "batch_time": "1s", "inflight_window": 3,
                              "worker_pool_size": 2, "max_buffer_bytes": "1MB", "request_ttl": "30s",
                              "query_mode": "async", "health_check_interval": "1h"}}, status=201)
        rule = api.add_rule('SELECT * FROM "docs/ro/in"', "rows", name="docs-ro-rule")

        began = time.monotonic()
        publisher.publish("docs/ro/in", '{"n":1}')
        time.sleep(0.15)
        assert not target.requests or time.monotonic() - began >= 1, "half a batch left before its time"
        publisher.publish("docs/ro/in", '{"n":2}')
        posts = sorted((each.method, each.path, each.body) for each in target.wait_for(2))
        assert posts == [("POST", "/docs", b'{"n":1}'), ("POST", "/docs", b'{"n":2}')]

        metrics = api.action_metrics("rows")
        assert (metrics["matched"], metrics["success"]) == (2, 2) and "retried" not in metrics
        api.put("actions/rows/metrics/reset", {}, status=204)
        assert api.action_metrics("rows")["matched"] == 0
        for path in f"rules/{rule}", "actions/rows", "connectors/hook":
            api.delete(path, status=204)
