// One rule: its counters, its topology and its last failures.
import {address, go} from "../core/address.js";
import {api, path} from "../core/api.js";
import {div, h} from "../core/dom.js";
import {count, roughly, time, title} from "../core/format.js";
import {compact} from "../core/json.js";
import {live} from "../core/poll.js";
import {deleteRule, describeAction, isStreamRule, ruleState, switchRule} from "../parts/rules.js";
import {backLink, card, command, facts, heading, link, note, tile, twoLines} from "../ui/controls.js";
import {editor} from "../ui/editor.js";
import {graph} from "../ui/graph.js";
import {table} from "../ui/table.js";

/** @typedef {[import("../ui/graph.js").Box[], import("../ui/graph.js").Arrow[]]} Topology */

/** @param {number | undefined} taken @param {number | undefined} given */
const throughput = (taken, given) => taken !== undefined && `${roughly(taken)} in · ${roughly(given)} out`;

/** @param {Json} rule @param {Json} metrics @returns {Topology} */
function topicTopology(rule, metrics) {
    /** @type {import("../ui/graph.js").Box[]} */
    const inputs = rule.from.map((/** @type {string} */ label, /** @type {number} */ index) => ({
        id: `from ${index}`,
        kind: "Topic",
        label,
        role: "input",
    }));
    /** @type {import("../ui/graph.js").Box[]} */
    const outputs = rule.actions.map((/** @type {Json} */ item, /** @type {number} */ index) => {
        const {kind, label, action} = describeAction(rule, item);
        return {
            id: `to ${index}`,
            kind,
            label,
            role: "output",
            open: action && (() => go("actions", action)),
        };
    });
    return [
        [
            ...inputs,
            {
                id: "sql",
                kind: "SQL",
                label: rule.id,
                role: "step",
                figures: throughput(metrics.matched, metrics.passed),
            },
            ...outputs,
        ],
        [...inputs.map(({id}) => ({from: id, to: "sql"})), ...outputs.map(({id}) => ({from: "sql", to: id}))],
    ];
}

/**
 * Its nodes are named source_NAME, op_N_STAGE and sink_TYPE_N.
 * @param {Json} rule
 * @param {Json} topo
 * @param {Json} status
 * @returns {Topology}
 */
function streamTopology(rule, {edges}, status) {
    const arrows = Object.entries(edges).flatMap(([from, targets]) =>
        targets.map((/** @type {string} */ to) => ({from, to})),
    );
    const sinks = (rule.actions ?? [])
        .flatMap(Object.entries)
        .map((/** @type {[string, Json]} */ [type, settings]) => ({[type]: settings}));
    const boxes = [...new Set(arrows.flatMap(({from, to}) => [from, to]))].map(id => {
        const figures = throughput(status[`${id}_0_records_in_total`], status[`${id}_0_records_out_total`]);
        if (id.startsWith("source_"))
            return {id, figures, role: "input", kind: "Stream", label: id.replace("source_", "")};
        if (id.startsWith("sink_"))
            return {
                id,
                figures,
                role: "output",
                ...describeAction(rule, sinks[Number(id.split("_").at(-1))] ?? {}),
            };
        return {id, figures, role: "step", kind: "Stage", label: title(id.replace(/^op_\d+_/, ""))};
    });
    return [/** @type {Topology[0]} */ (boxes), arrows];
}

/** @param {Json} rule */
const buttons = rule => [
    command(rule.enable ? "Stop" : "Start", () => switchRule(rule), {
        icon: rule.enable ? "pause-fill" : "play-fill",
    }),
    isStreamRule(rule) &&
        command("Restart", () => api.post(path`/rules/${rule.id}/restart`), {icon: "arrow-clockwise"}),
    command("Reset counters", () => api.put(path`rules/${rule.id}/metrics/reset`), {
        icon: "arrow-counterclockwise",
    }),
    command("Copy", () => location.assign(address(["rules", "", "edit"], {copy: rule.id})), {icon: "files"}),
    command("Delete", () => deleteRule(rule.id, () => go("rules")), {icon: "trash"}),
    command("Edit", () => go("rules", rule.id, "edit"), {icon: "pencil", look: "primary"}),
];

/** @param {string} id @param {Json} metrics */
const counters = (id, metrics) =>
    div(
        "tiles",
        tile("Matched", count(metrics.matched)),
        tile("Passed", count(metrics.passed), `${count(metrics["failed.no_result"])} filtered out`),
        tile("Errors", count(metrics["failed.exception"]), "", metrics["failed.exception"] > 0),
        tile("Delivered", count(metrics["actions.success"]), `of ${count(metrics["actions.total"])} rows`),
        tile(
            "Undelivered",
            count(metrics["actions.failed"]),
            link("Dead letters", ["dead-letters"], {rule: id}),
            metrics["actions.failed"] > 0,
        ),
    );

/** @param {Json[]} failures */
const failuresCard = failures =>
    failures.length > 0 &&
    card(
        "Last errors",
        table(
            {
                Time: failure => time(failure.time),
                Reason: failure => failure.reason,
                Message: failure =>
                    twoLines(h("code", {class: "clipped"}, compact(failure.payload)), failure.topic),
            },
            failures,
        ),
    );

/** @param {View} view */
export async function rule(view) {
    const route = path`rules/${view.id}`,
        first = await api.get(route);
    const picture = graph(view, "Topology"),
        sql = editor("sql", first.sql, {label: "SQL", readOnly: true});
    const topo = isStreamRule(first) && (await api.get(`/${route}/topo`).catch(() => ({edges: {}})));
    const load = () =>
        Promise.all([api.get(route), api.get(`${route}/metrics`), topo && api.get(`/${route}/status`)]);
    return live(view, load, ([found, {metrics, failures = []}, status]) => {
        picture.draw(...(topo ? streamTopology(found, topo, status) : topicTopology(found, metrics)));
        return [
            heading(found.id, backLink("Rules", ["rules"]), buttons(found)),
            status.message && note("warn", status.message),
            counters(found.id, metrics),
            card("Topology", picture.element),
            div(
                "halves",
                card("SQL", sql.element),
                card(
                    "About",
                    facts({
                        State: ruleState(found, status.status),
                        Name: found.name,
                        Description: found.description,
                        Dialect: found.dialect,
                        Tenant: found.tenant !== "default" && found.tenant,
                        Changed: time(found.last_modified_at),
                    }),
                ),
            ),
            failuresCard(failures),
        ];
    });
}
