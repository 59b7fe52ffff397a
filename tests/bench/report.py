"""Medians, ratios and goals, as text and as data. `results` maps (workload, system) names to a Result."""
from dataclasses import asdict, dataclass, field
from statistics import median

from weir import Weir
from workloads import WORKLOADS

# Each figure's heading and format. For all but the rate, less is better.
FIGURES = {
    "rate": ("messages/s", ",.0f"),
    "p50_ms": ("p50 ms", ".3f"),
    "p99_ms": ("p99 ms", ".3f"),
    "cpu_us": ("CPU us/msg", ".3f"),
    "cpu_percent": ("CPU %", ".1f"),
    "load_percent": ("load CPU %", ".0f"),
    "memory_mib": ("PSS MiB", ".1f"),
    "added_mib": ("added MiB", ".1f"),
}
SATURATED_PERCENT = 90


@dataclass
class Result:
    runs: list = field(default_factory=list)
    failures: list = field(default_factory=list)
    retried: list = field(default_factory=list)  # failures of runs that were made again

    @property
    def medians(self):
        """Empty if any run failed."""
        if self.failures or not self.runs:
            return {}
        return {name: median(run[name] for run in self.runs) for name in self.runs[0]}


def figure_of(results, key, name):
    return results.get(key, Result()).medians.get(name)


def ratio(results, workload, baseline, name):
    """Weir's figure over the baseline's; None unless both were measured."""
    ours, theirs = figure_of(results, (workload.name, Weir.name), name), figure_of(results, baseline, name)
    return ours / theirs if ours is not None and theirs else None


def judge(results, workload, goal):
    baseline = goal.baseline(workload)
    bound = "at least" if goal.figure == "rate" else "at most"
    text = f"{FIGURES[goal.figure][0]} {bound} {goal.amount:g}"
    if goal.system:
        text += f" x {goal.system}'s {baseline[0]}"
        reached = ratio(results, workload, baseline, goal.figure)
    else:
        reached = figure_of(results, (workload.name, Weir.name), goal.figure)
    if reached is None:
        return {"goal": text, "reached": None, "met": None}
    met = reached >= goal.amount if goal.figure == "rate" else reached <= goal.amount
    return {"goal": text, "reached": reached, "met": met}


def as_data(results):
    data = {}
    for (name, system), result in results.items():
        workload = WORKLOADS[name]
        goals = workload.goals if (name, Weir.name) in results else ()
        entry = data.setdefault(name, {"systems": {}, "goals": [judge(results, workload, g) for g in goals]})
        against = None if system == Weir.name else ratio(results, workload, (name, system), workload.figure)
        entry["systems"][system] = asdict(result) | {"medians": result.medians, "weir_ratio": against}
    return data


def headline(workload, figures):
    heading, form = FIGURES[workload.figure]
    return f"{figures[workload.figure]:{form}} {heading}"


def system_line(system, result, columns):
    if result["failures"]:
        return f"  {system:11}FAILED: {result['failures'][0]}"
    line = f"  {system:11}" + "".join(f"{result['medians'][name]:12{FIGURES[name][1]}}" for name in columns)
    if result["weir_ratio"] is not None:
        line += f"   Weir: {result['weir_ratio']:.3g} x"
    if result["retried"]:
        line += f"   (failed runs left out: {len(result['retried'])})"
    if result["medians"].get("load_percent", 0) > SATURATED_PERCENT:
        line += "   (the load may be the limit)"
    return line


def goal_line(goal):
    if goal["reached"] is None:
        return f"  goal: {goal['goal']}: not measured"
    return f"  goal: {goal['goal']}: {'met' if goal['met'] else 'MISSED'} ({goal['reached']:.3g})"


def as_text(results):
    lines = []
    for name, entry in as_data(results).items():
        systems = entry["systems"]
        columns = [figure for figure in FIGURES if any(figure in one["medians"] for one in systems.values())]
        lines += ["", f"{name}: {WORKLOADS[name].about}"]
        lines += [" " * 13 + "".join(f"{FIGURES[figure][0]:>12}" for figure in columns)]
        lines += [system_line(system, result, columns) for system, result in systems.items()]
        lines += [goal_line(goal) for goal in entry["goals"]]
    return "\n".join(lines)
