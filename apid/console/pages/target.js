// One action or source: its counters and its settings.
import {go} from "../core/address.js";
import {api, path} from "../core/api.js";
import {div} from "../core/dom.js";
import {bytes, count, time, title} from "../core/format.js";
import {pretty} from "../core/json.js";
import {live} from "../core/poll.js";
import {deleteTarget, editTarget, switchTarget, targetState} from "../parts/targets.js";
import {backLink, card, chips, command, facts, heading, link, listing, note, tile} from "../ui/controls.js";

const MOST_RULES_NAMED = 50;

/** @param {Json} target */
function about(target) {
    /** @type {string[]} */
    const rules = target.rules.slice(0, MOST_RULES_NAMED);
    const more =
        target.rules.length > rules.length && `and ${count(target.rules.length - rules.length)} more`;
    return facts({
        State: targetState(target),
        Type: title(target.type),
        Description: target.description,
        Connector: link(target.connector, ["connectors"], {search: target.connector}),
        Rules: rules.length ? [chips(rules.map(id => link(id, ["rules", id]))), more] : "none",
        Changed: time(target.last_modified_at),
    });
}

/** @param {"action" | "source"} noun @param {(metrics: Json, id: string) => Child} tiles */
const page = (noun, tiles) => (/** @type {View} */ view) => {
    const route = path`${noun}s/${view.id}`;
    const load = () => Promise.all([api.get(route), api.get(`${route}/metrics`)]);
    return live(view, load, ([found, {metrics}]) => [
        heading(
            found.name,
            backLink(`${title(noun)}s`, [`${noun}s`]),
            command(found.enable ? "Disable" : "Enable", () => switchTarget(noun, found), {
                icon: found.enable ? "pause-fill" : "play-fill",
            }),
            command("Reset counters", () => api.put(`${route}/metrics/reset`), {
                icon: "arrow-counterclockwise",
            }),
            command("Delete", () => deleteTarget(noun, found.id, () => go(`${noun}s`)), {icon: "trash"}),
            command("Edit", () => editTarget(noun, found), {icon: "pencil", look: "primary"}),
        ),
        found.enable && found.status_reason && note("warn", found.status_reason),
        div(
            "tiles",
            tiles(metrics, found.id),
            tile("Dropped", count(metrics.dropped), "", metrics.dropped > 0),
        ),
        div(
            "halves",
            card("About", about(found)),
            card(
                "Settings",
                listing(pretty({parameters: found.parameters ?? {}, resource_opts: found.resource_opts})),
            ),
        ),
    ]);
};

export const action = page("action", (metrics, id) => [
    tile("Rows made", count(metrics.matched)),
    tile("Delivered", count(metrics.success)),
    tile("Waiting", count(metrics.queuing + metrics.inflight), bytes(metrics.queuing_bytes)),
    tile(
        "Failed",
        count(metrics.failed),
        link("Dead letters", ["dead-letters"], {action: id}),
        metrics.failed > 0,
    ),
]);

export const source = page("source", metrics => tile("Received", count(metrics.received)));
