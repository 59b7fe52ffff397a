#!/usr/bin/python3
"""Usage: sql_seeds.py CASES DIRECTORY. Writes each SQL case as an input for sql_fuzz."""
import json
import sys
from pathlib import Path

TEMPLATE = '{"a": ${r1}, "b": "${payload.a.0}/${.}${$}"}' + (
    '{{range $k, $v := .}}{{if eq $k "a"}}{{printf "%5.1f" $v}}'
    '{{else}}{{index . 0 | toJson -}} {{end}}{{end}}')

for case in map(json.loads, Path(sys.argv[1]).read_text().splitlines()):
    sql = " ".join(case["sql"].split())
    Path(sys.argv[2], case["id"]).write_text("\n".join([sql, case["payload"], TEMPLATE]))
