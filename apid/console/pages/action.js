import {go} from "../core/address.js";
import {api, path} from "../core/api.js";
import {div} from "../core/dom.js";
import {bytes, count, time, title} from "../core/format.js";
import {pretty} from "../core/json.js";
import {live} from "../core/poll.js";
import {deleteTarget, editTarget, switchTarget, targetState} from "../parts/targets.js";
import {backLink, card, chips, command, facts, heading, link, listing, note, tile} from "../ui/controls.js";

const MOST_RULES_NAMED = 50;

/** @param {View} view */
export function action(view) {
    const route = path`actions/${view.id}`;
    const load = () => Promise.all([api.get(route), api.get(`${route}/metrics`)]);
    return live(view, load, ([found, {metrics}]) => [
        heading(
            found.name,
            backLink("Actions", ["actions"]),
            command(found.enable ? "Disable" : "Enable", () => switchTarget("action", found), {
                icon: found.enable ? "pause-fill" : "play-fill",
            }),
            command("Reset counters", () => api.put(`${route}/metrics/reset`), {
                icon: "arrow-counterclockwise",
            }),
            command("Delete", () => deleteTarget("action", found.id, () => go("actions")), {icon: "trash"}),
            command("Edit", () => editTarget("action", found), {icon: "pencil", look: "primary"}),
        ),
        found.enable && found.status_reason && note("warn", found.status_reason),
        div(
            "tiles",
            tile("Rows made", count(metrics.matched)),
            tile("Delivered", count(metrics.success)),
            tile("Waiting", count(metrics.queuing + metrics.inflight), bytes(metrics.queuing_bytes)),
            tile(
                "Failed",
                count(metrics.failed),
                link("Dead letters", ["dead-letters"], {action: found.id}),
                metrics.failed > 0,
            ),
            tile("Dropped", count(metrics.dropped), "", metrics.dropped > 0),
        ),
        div(
            "halves",
            card(
                "About",
                facts({
                    State: targetState(found),
                    Type: title(found.type),
                    Description: found.description,
                    Connector: link(found.connector, ["connectors"], {search: found.connector}),
                    Rules: found.rules.length
                        ? chips(
                              found.rules
                                  .slice(0, MOST_RULES_NAMED)
                                  .map((/** @type {string} */ id) => link(id, ["rules", id])),
                          )
                        : "none",
                    Changed: time(found.last_modified_at),
                }),
            ),
            card(
                "Settings",
                listing(pretty({parameters: found.parameters ?? {}, resource_opts: found.resource_opts})),
            ),
        ),
    ]);
}
