import {api} from "../core/api.js";
import {div, h, redraw} from "../core/dom.js";
import {bytes, count, counted, roughly, span, time} from "../core/format.js";
import {live, poll} from "../core/poll.js";
import {outboxLink} from "../parts/targets.js";
import {COLORS, History, chart} from "../ui/chart.js";
import {badge, card, heading, link, note, nothing, tile, twoLines} from "../ui/controls.js";
import {table} from "../ui/table.js";

const REFRESH_MS = 2000,
    MOST_ROWS = 8;

/** It outlasts a visit to another page. */
const past = new History();

/** @param {Json} figures */
const received = ({mqttd}) => mqttd?.messages_received;
/** @param {Json} figures */
const delivered = ({ruled}) => ruled?.actions.delivered;
/** @param {(figures: Json) => number} counter */
const rateOf = counter => roughly(past.rates(counter).at(-1)?.y);

/** @param {Json} figures */
function totals({mqttd, ruled}) {
    const waiting = ruled?.actions;
    return div(
        "tiles",
        tile(
            "Clients",
            link(count(mqttd?.connections), ["clients"]),
            mqttd && counted(mqttd.subscriptions, "subscription"),
        ),
        tile("Messages in /s", rateOf(received), mqttd && `${roughly(mqttd.messages_received)} in all`),
        tile("Rows delivered /s", rateOf(delivered), ruled && `${roughly(ruled.actions.delivered)} in all`),
        tile(
            "Rows waiting",
            count(waiting?.backlog),
            waiting?.backlog > 0 && `oldest ${span(waiting.backlog_age * 1000)}`,
        ),
        tile("Dead letters", link(count(ruled?.dead_letters), ["dead-letters"]), "", ruled?.dead_letters > 0),
    );
}

/**
 * The way of a message, with what each stage has to say.
 * @param {Json} figures
 */
function pipeline({daemons, stores, mqttd, ruled}) {
    /** @param {string} label @param {string} daemon @param {Child[]} lines */
    const stage = (label, daemon, ...lines) => {
        const isUp = daemons.find((/** @type {Json} */ {name}) => name === daemon).up;
        const store = stores.find((/** @type {Json} */ store) => store.daemon === daemon);
        return h(
            "li",
            {},
            h(
                "header",
                {},
                h("strong", {}, label),
                h("code", {}, daemon),
                isUp
                    ? badge("Up", "good")
                    : daemon === "sinkd" && !ruled
                      ? badge("Unknown", "off")
                      : badge("Down", "bad"),
            ),
            [...lines, store && `${bytes(store.disk_used)} of ${bytes(store.disk_allowed)} on disk`].map(
                line => line && h("small", {}, line),
            ),
        );
    };
    return h(
        "ol",
        {class: "pipeline"},
        stage("Broker", "mqttd", mqttd && `${count(mqttd.feed_backlog)} waiting for the rules`),
        stage(
            "Rules",
            "ruled",
            ruled && `${counted(ruled.rules.count, "rule")}, ${counted(ruled.rules.errors, "error")}`,
        ),
        stage(
            "Delivery",
            "sinkd",
            ruled && counted(ruled.workers.count, "worker"),
            ruled &&
                `${count(ruled.connectors.connected)} of ${counted(ruled.connectors.count, "connector")} connected`,
        ),
    );
}

/** @param {Json[]} items @param {(shown: Json[]) => Child} draw @param {Child} otherwise */
const firstOf = (items, draw, otherwise) =>
    !items.length
        ? otherwise
        : [
              draw(items.slice(0, MOST_ROWS)),
              items.length > MOST_ROWS && div("pager", `and ${count(items.length - MOST_ROWS)} more`),
          ];

/** @param {Json} figures */
const alarms = ({alarms, mqttd, ruled}) =>
    card(
        "Alarms",
        firstOf(
            alarms,
            shown =>
                div(
                    "stack tight",
                    shown.map(alarm =>
                        note(
                            "warn",
                            h("strong", {}, alarm.name),
                            h("p", {}, alarm.message),
                            h("small", {}, `since ${time(alarm.activated_at)}`),
                        ),
                    ),
                ),
            mqttd && ruled
                ? nothing("check-circle-fill", "No alarm is active.")
                : nothing(
                      "exclamation-triangle-fill",
                      "A daemon is not answering, so its alarms are not known.",
                  ),
        ),
    );

/** @param {Json} figures */
const backlogs = ({ruled}) =>
    card(
        "Backlogs",
        firstOf(
            [...(ruled?.actions.each ?? [])].sort((a, b) => b.backlog_age - a.backlog_age),
            shown =>
                table(
                    {
                        Action: ({id}) => outboxLink(id),
                        "#Rows": action => count(action.backlog),
                        "#Size": action => bytes(action.backlog_bytes),
                        "#Oldest": action => span(action.backlog_age * 1000),
                    },
                    shown,
                ),
            ruled
                ? nothing("check-circle-fill", "No row is waiting.")
                : nothing("exclamation-triangle-fill", "ruled is not answering."),
        ),
    );

/** @param {Json[]} found */
const workers = found =>
    found.length
        ? table(
              {
                  Worker: worker =>
                      twoLines(
                          worker.name,
                          `${worker.remote ? "remote" : "local"}, since ${time(worker.joined_at)}`,
                      ),
                  Serves: worker => worker.connectors?.join(", ") ?? "all connectors",
                  "#In flight": worker => count(worker.inflight),
                  "#Delivered": worker => count(worker.delivered),
                  "#Retried": worker => count(worker.retried),
                  "#Rejected": worker => count(worker.rejected),
              },
              found,
          )
        : nothing("exclamation-triangle-fill", "No worker has joined.");

/** @param {View} view */
export async function overview(view) {
    const about = h("span"),
        top = div("stack"),
        trouble = div("halves"),
        staff = div("stack");
    const charts = {
        "Messages a second": chart(view, "Messages a second", [
            {label: "Received", color: COLORS.teal, points: () => past.rates(received)},
            {
                label: "Sent",
                color: COLORS.violet,
                points: () => past.rates(({mqttd}) => mqttd?.messages_sent),
            },
        ]),
        "Rows a second": chart(view, "Rows a second", [
            {label: "Delivered", color: COLORS.teal, points: () => past.rates(delivered)},
            {
                label: "Made",
                color: COLORS.amber,
                points: () => past.rates(({ruled}) => ruled?.actions.matched),
            },
            {
                label: "Failed",
                color: COLORS.red,
                points: () => past.rates(({ruled}) => ruled?.actions.failed),
            },
        ]),
    };
    await poll(
        view,
        async () => {
            const figures = await api.get("overview?backlogs=true"),
                {node, mqttd, ruled} = figures;
            past.add(figures);
            redraw(about, `${node.id} · Weir ${node.version}`, mqttd && ` · up ${span(mqttd.uptime * 1000)}`);
            redraw(
                top,
                ruled?.rules.count === 0 &&
                    note(
                        "good",
                        "Weir is running. ",
                        link("Write your first rule", ["rules", "", "edit"]),
                        ".",
                    ),
                totals(figures),
                pipeline(figures),
            );
            redraw(trouble, alarms(figures), backlogs(figures));
            Object.values(charts).forEach(each => each.update());
        },
        REFRESH_MS,
    );
    // While ruled is away this waits for it, which the page must not.
    live(view, () => api.get("workers").catch(() => []), workers).then(element => redraw(staff, element));
    return [
        heading("Overview", about),
        top,
        div(
            "halves",
            Object.entries(charts).map(([name, {element}]) => card(name, element)),
        ),
        trouble,
        card("Workers", staff),
    ];
}
