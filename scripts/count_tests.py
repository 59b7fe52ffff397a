"""Usage: count_tests.py MESON_LOG JUNIT_XML. Adds up the unit tests and the system tests."""
import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree


def unit_outcomes(log: Path) -> Iterator[str]:
    for program in map(json.loads, log.read_text().splitlines()):
        yield from ("passed" for _ in re.finditer(r"^ok \d", program["stdout"], re.M))
        if program["result"] != "OK":
            yield from ["failed"] * max(1, len(re.findall(r"^not ok \d", program["stdout"], re.M)))


def system_outcomes(report: Path) -> Iterator[str]:
    for case in ElementTree.parse(report).iter("testcase"):
        marks = {mark.tag for mark in case}
        yield "failed" if marks & {"failure", "error"} else "skipped" if "skipped" in marks else "passed"


counts = Counter([*unit_outcomes(Path(sys.argv[1])), *system_outcomes(Path(sys.argv[2]))])
print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
