"""One run: start a system afresh, put the load on it, and work out the figures."""
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from dataclasses import asdict
from http.client import HTTPException
from pathlib import Path

from system import LOOPBACK, Failure, Run, cpu_seconds, end, executable, pss_mib


class Bench:
    """What all runs share."""

    def __init__(self, build, seconds, perf):
        cores = sorted(os.sched_getaffinity(0))
        if len(cores) < 2:
            raise Failure("the benchmark needs two cores: one for the system and one for the load")
        self.system_core, self.load_core = cores[-2:]
        self.build, self.seconds = build, seconds
        self.load = executable(build / "tests/bench/weir-load",
                               f"{build} has no weir-load; run scripts/build")
        self.perf = perf and executable(shutil.which("perf"), "--perf needs the linux-perf package")
        self.profile = build / "perf.data"

    def record_profile(self, run, pids):
        command = [self.perf, "record", "--quiet", "-g", "--no-buildid", "--output", self.profile,
                   "--pid", ",".join(map(str, pids))]
        run.callback(end, subprocess.Popen(command))

    def profile_summary(self):
        command = [self.perf, "report", "--stdio", "--no-children", "-g", "none", "--input", self.profile]
        tables = []
        for keys, rows in ("comm,dso", 12), ("comm,symbol", 30):
            text = subprocess.run([*command, "--sort", keys], stdout=subprocess.PIPE, text=True).stdout
            lines = [line.rstrip(" -") for line in text.splitlines() if line and not line.startswith("#")]
            tables.append("\n".join(lines[:rows]))
        return "\n\n".join(["", *tables, f"More: perf report --input {self.profile}"])


def start_load(bench, run, workload, system, receiver):
    options = asdict(workload.traffic) | {
        "port": run.mqtt_port,
        "http-fd": workload.ends_in_http and receiver.fileno(),
        "warmup-ms": round(system.warmup_seconds * 1000),
        "measure-ms": round(bench.seconds * 1000),
    }
    words = [word for name, value in options.items() if value for word in (f"--{name}", str(value))]
    load = run.enter_context(subprocess.Popen([bench.load, *words], pass_fds=[receiver.fileno()], text=True,
                                              stdout=subprocess.PIPE, stderr=subprocess.PIPE))
    run.callback(end, load)
    return load


def next_line(load):
    line = load.stdout.readline()
    if not line:
        raise Failure(load.stderr.read().strip() or f"weir-load ended with status {load.wait()}")
    return line


def traffic_figures(traffic, counts, cpu_share):
    seconds = counts["elapsed_ns"] / 1e9
    rate = counts["arrived"] * (2 if traffic.filtered else 1) / seconds  # a row stands for two inputs
    if not rate:
        raise Failure("nothing arrived during the measurement")
    if rate < 0.95 * traffic.pace:
        raise Failure(f"the system took only {rate:.0f} of {traffic.pace} messages a second")
    figures = {"rate": rate, "p50_ms": counts["p50_ns"] / 1e6, "p99_ms": counts["p99_ns"] / 1e6,
               "cpu_us": cpu_share / rate * 1e6}
    if not traffic.pace:  # a paced load spins
        figures["load_percent"] = counts["cpu_ns"] / counts["elapsed_ns"] * 100
    return figures


def observe(bench, run, workload, system, receiver):
    system.start(run, workload.job)
    pids = run.pids()
    memory_before = pss_mib(pids)
    if bench.perf:
        bench.record_profile(run, pids)

    load = start_load(bench, run, workload, system, receiver)
    next_line(load)
    cpu_before, began = cpu_seconds(pids), time.monotonic()
    next_line(load)
    cpu_share = (cpu_seconds(pids) - cpu_before) / (time.monotonic() - began)
    memory = pss_mib(pids)
    counts = json.loads(next_line(load))

    if set(run.pids()) != set(pids):
        raise Failure("the system's processes changed during the run")
    if counts["reordered"] and system.keeps_order and not workload.ends_in_http:
        raise Failure(f"{counts['reordered']} messages arrived out of order")
    system.verify(run, workload.job, counts["sent_in_all"])

    figures = {"cpu_percent": cpu_share * 100, "memory_mib": memory}
    if workload.traffic.publishers:
        figures |= traffic_figures(workload.traffic, counts, cpu_share)
    elif workload.traffic.subscribers:
        figures["added_mib"] = memory - memory_before
    return figures


def measure(bench, workload, system):
    """The figures of one run. Its directory lies in the build, not in /tmp, which may be memory; that of a
    failed run is kept."""
    directory = Path(tempfile.mkdtemp(prefix="run-", dir=bench.build))
    try:
        with (socket.create_server((LOOPBACK, 0), backlog=socket.SOMAXCONN) as receiver,
              Run(directory, bench.system_core, receiver.getsockname()[1]) as run):
            figures = observe(bench, run, workload, system, receiver)
    except (Failure, OSError, HTTPException) as error:
        raise Failure(f"{error} (see {directory}/log)") from error
    shutil.rmtree(directory)
    return figures
