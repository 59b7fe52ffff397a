"""The manual's examples of connectors. Most are pasted into a Weir without a worker, which dials nothing."""
import json
import re
import shlex
from urllib.parse import urlsplit

from support import ROOT, wait_until
from support.streams import Streams

PAGES = [ROOT / "docs/connectors.md", *sorted((ROOT / "docs/connectors").glob("*.md"))]


def commands(script):
    """The words of each. A line break within quotes or after a backslash ends none."""
    return [shlex.split(each) for each in re.findall(r"(?:'[^']*'|[^'\n])+", script.replace("\\\n", ""))]


class Reader:
    """Pastes examples, and leaves out those for other programs."""

    def __init__(self, weir):
        self.api, self.streams, self.kinds, self.rules = weir.api, Streams(weir), set(), 0
        self.streams.run('CREATE STREAM readings () WITH (DATASOURCE="sensors/+")')

    def add_rule(self, sql="SELECT * FROM readings", actions=(), id=None):
        self.rules += 1
        self.streams.add_rule(id or f"example{self.rules}", sql, *actions)
        self.kinds.update(name for action in actions for name in action)

    def paste_sh(self, text):
        for program, *words in commands(text):
            if program == "api":
                made = self.api.post(words[0], json.loads(words[1]), status=201)
                self.kinds.add(made.get("type"))
            elif program == "curl":
                self.api.expect(words[1], urlsplit(words[2]).path, json.loads(words[-1]))

    def paste_sql(self, text):
        for statement in filter(None, map(str.strip, text.split(";"))):
            (self.add_rule if statement.startswith("SELECT") else self.streams.run)(statement)

    def paste_json(self, text):
        """A rule, a sink, or else a message that is only shown."""
        example = json.loads(text)
        if "actions" in example:
            self.add_rule(**example)
        elif len(example) == 1:
            self.add_rule(actions=[example])


def test_each_example_is_accepted_and_each_kind_has_one(start_weir):
    reader = Reader(start_weir(only=["mqttd", "ruled", "apid"]))
    for page in PAGES:
        for language, text in re.findall(r"^```(sh|sql|json)\n(.*?)^```", page.read_text(), re.S | re.M):
            getattr(reader, f"paste_{language}")(text)
    assert {kind["type"] for kind in reader.api.get("kinds")} - reader.kinds == set()


def test_the_example_in_place_of_telegraf_writes_a_point_for_each_reading(weir, target):
    target.status = 204
    page = (ROOT / "docs/differences.md").read_text().partition("## Telegraf")[2]
    Reader(weir).paste_sh(page.split("```")[1].replace("127.0.0.1:8086", f"127.0.0.1:{target.port}"))
    weir.mqtt().publish("plant/7/sensors", {"temp": 21.5, "on": True, "at": {"x": 1}}, qos=1)
    point = wait_until(lambda: b"".join(request.body.strip() for request in target.accepted))
    assert point.startswith(rb'mqtt_consumer,line=7 temp=21.5,on=true,at="{\"x\":1}" ')
