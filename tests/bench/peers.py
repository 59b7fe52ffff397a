"""The systems that Weir is compared with. Each gets loopback, anonymous access, its job and little else."""
import json
import os
import shutil

from system import LOOPBACK, System, executable
from workloads import FILTER_SQL, FLOW_DROPS, INPUT, OUTPUT

BROKER_JOBS = {"relay", "relay-beside-rule"}


class Peer(System):
    def __init__(self, build):
        variable = "WEIR_BENCH_" + self.name.upper().replace("-", "_")
        self.program = executable(os.environ.get(variable), f"set {variable} to the path of its program")


class Mosquitto(System):
    name = "mosquitto"
    jobs = BROKER_JOBS | {"relay-tls"}

    def __init__(self, build):
        path = os.pathsep.join([*os.get_exec_path(), "/usr/sbin"])
        self.program = executable(shutil.which("mosquitto", path=path), "install the mosquitto package")

    def start(self, run, job):
        config = f"listener {run.mqtt_port} {LOOPBACK}\nallow_anonymous true\n"
        if job == "relay-tls":  # started by root, it would become a user who may not read the key
            config += "user root\ncertfile {}\nkeyfile {}\n".format(*run.make_certificate())
        run.spawn(self.program, "-c", run.write("mosquitto.conf", config))
        run.wait_for_broker()


class FlashMQ(Peer):
    name = "flashmq"
    jobs = BROKER_JOBS | {"relay-tls"}

    def start(self, run, job, more_config=""):
        tls = "fullchain {}\nprivkey {}".format(*run.make_certificate()) if job == "relay-tls" else ""
        config = f"""{more_config}
            thread_count 1
            allow_anonymous true
            listen {{
                protocol mqtt
                inet_protocol ip4
                inet4_bind_address {LOOPBACK}
                port {run.mqtt_port}
                {tls}
            }}
        """
        run.spawn(self.program, "--config-file", run.write("flashmq.conf", config))
        run.wait_for_broker()


class NanoMQ(Peer):
    name = "nanomq"
    jobs = BROKER_JOBS | {"webhook"}
    keeps_order = False
    retries = 7  # its webhook loses a few messages in about every second run

    def start(self, run, job):
        config = f"""
            listeners.tcp {{ bind = "{LOOPBACK}:{run.mqtt_port}" }}
            system {{
                hook_ipc_url = "ipc://{run.directory}/hook"
                cmd_ipc_url = "ipc://{run.directory}/command"
            }}
        """
        if job == "webhook":
            config += f"""
                webhook {{
                    url = "http://{LOOPBACK}:{run.http_port}"
                    headers.content-type = "application/json"
                    body.encoding = plain
                    events = [{{ event = "on_message_publish", topic = "{INPUT}" }}]
                }}
            """
        run.spawn(self.program, "start", "--conf", run.write("nanomq.conf", config),
                  NANOMQ_PID_FILE=str(run.directory / "pid"))
        run.wait_for_broker()


class NodeRed(Peer):
    """Node-RED is not a broker: it runs behind FlashMQ, and both count."""
    name = "node-red"
    jobs = {"republish", "flow"}
    warmup_seconds = 2  # for the JIT compiler

    FUNCTION = """
        const {device, temp, ts, seq} = msg.payload;
        return temp > 80 ? {payload: {device, temp, ts, seq}} : null;
    """
    STEPS = {
        "republish": [{"id": "rule", "type": "function", "func": FUNCTION, "wires": [["out"]]}],
        "flow": [
            {"id": "rule", "type": "switch", "property": "payload.temp", "propertyType": "msg",
             "rules": [{"t": "gt", "v": "80", "vt": "num"}], "wires": [["trim"]]},
            {"id": "trim", "type": "change", "wires": [["out"]],
             "rules": [{"t": "delete", "p": f"payload.{key}", "pt": "msg"} for key in FLOW_DROPS]},
        ],
    }

    def __init__(self, build):
        super().__init__(build)
        self.broker = FlashMQ(build)

    def start(self, run, job):
        self.broker.start(run, "relay", "log_subscriptions true")
        flow = [
            {"id": "tab", "type": "tab"},
            {"id": "broker", "type": "mqtt-broker", "broker": LOOPBACK, "port": run.mqtt_port},
            {"id": "in", "z": "tab", "type": "mqtt in", "broker": "broker", "topic": INPUT, "qos": "0",
             "datatype": "json", "wires": [["rule"]]},
            *({"z": "tab", **step} for step in self.STEPS[job]),
            {"id": "out", "z": "tab", "type": "mqtt out", "broker": "broker", "topic": OUTPUT, "wires": []},
        ]
        settings = run.write("settings.js", "module.exports = {httpAdminRoot: false, httpNodeRoot: false};")
        run.spawn(self.program, "--no-telemetry", "--userDir", run.directory, "--settings", settings,
                  run.write("flows.json", json.dumps(flow)))
        run.wait_until(lambda: f"subscribing to '{INPUT}'" in run.log.read_text(), "Node-RED had subscribed")


class FluentBit(Peer):
    """Publishers connect straight to its MQTT input. It flushes as often as Weir's action does."""
    name = "fluent-bit"
    jobs = {"batch"}

    def start(self, run, job):
        query = FILTER_SQL.replace(f'"{INPUT}"', "STREAM:readings")
        task = f"[STREAM_TASK]\n  Name rule\n  Exec CREATE STREAM rows WITH (tag='rows') AS {query};\n"
        config = {
            "service": {"flush": 0.1, "grace": 1, "streams_file": str(run.write("streams.conf", task))},
            "pipeline": {
                "inputs": [{"name": "mqtt", "alias": "readings", "listen": LOOPBACK, "port": run.mqtt_port}],
                "outputs": [{"name": "http", "match": "rows", "host": LOOPBACK, "port": run.http_port,
                             "format": "json", "json_date_key": False}],
            },
        }
        run.spawn(self.program, "--config", run.write("fluent-bit.yaml", json.dumps(config)))
        run.wait_for_broker()


PEERS = Mosquitto, FlashMQ, NanoMQ, NodeRed, FluentBit
