// The tabs under a flow's picture.
import {api, path} from "../core/api.js";
import {div, h, redraw} from "../core/dom.js";
import {time, title} from "../core/format.js";
import {compact, parseOrText, pretty} from "../core/json.js";
import {live} from "../core/poll.js";
import {badge, command, listing, muted, note, nothing, opener, toast, twoLines} from "../ui/controls.js";
import {show} from "../ui/dialogs.js";
import {form, object, text} from "../ui/form.js";
import {table} from "../ui/table.js";
import {FLOWS, flowRoute} from "./flows.js";

const REFRESH_MS = 3000,
    MOST_SHOWN = 25,
    MOST_CHARACTERS = 160;

/** @type {Record<string, "warn" | "bad">} */
const LEVELS = {warn: "warn", error: "bad"};

/**
 * A long value opens in a dialog.
 * @param {Json} value
 */
function glimpse(value) {
    const whole = compact(value);
    return [
        h("code", {}, whole.slice(0, MOST_CHARACTERS)),
        whole.length > MOST_CHARACTERS && opener(" … all", () => show("Value", listing(pretty(value)))),
    ];
}

/** @param {Json[]} entries */
const entryTable = entries =>
    table(
        {
            Time: entry => time(entry.time),
            Block: entry => twoLines(entry.node, entry.topic),
            Entry: ({level, text, value}) => [
                LEVELS[level] && [badge(title(level), LEVELS[level]), " "],
                glimpse(text ?? value),
            ],
        },
        entries,
    );

/** @param {View} view @param {string} route @param {string} otherwise */
const entries = (view, route, otherwise) =>
    live(
        view,
        async () => (await api.get(route)).slice(-MOST_SHOWN).reverse(),
        newest => (newest.length ? entryTable(newest) : nothing("eye", otherwise)),
        REFRESH_MS,
    );

/** @param {View} view @param {Json} deployed */
export async function debugTab(view, {id, nodes}) {
    /** @param {string} node @param {boolean} active */
    const setActive = (node, active) => api.put(flowRoute(id) + path`/debug/${node}`, {active});
    /** @type {string[]} */
    const blocks = nodes
        .filter((/** @type {Json} */ {type}) => type === "debug")
        .map((/** @type {Json} */ {id}) => id);
    const setAll = (/** @type {boolean} */ active) =>
        Promise.all(blocks.map(node => setActive(node, active))).then(() =>
            toast(`The debug blocks are ${active ? "on" : "paused"}.`),
        );
    return [
        blocks.length > 0 &&
            div(
                "buttons",
                command("Pause", () => setAll(false), {icon: "pause-fill"}),
                command("Resume", () => setAll(true), {icon: "play-fill"}),
            ),
        await entries(
            view,
            `${flowRoute(id)}/debug`,
            blocks.length
                ? "No message has reached a debug block."
                : "Add a debug block to see messages here.",
        ),
    ];
}

/** @param {View} view @param {Json} deployed */
export const logTab = (view, {id}) =>
    entries(view, `${flowRoute(id)}/log`, "Nothing was logged in the last 24 hours.");

/** @param {View} view @param {Json} deployed */
export const variablesTab = (view, {id}) =>
    live(
        view,
        () => Promise.all([api.get(`${flowRoute(id)}/variables`), api.get("/api/v1/variables")]),
        found => {
            const all = ["flow", "global"].flatMap((scope, index) =>
                Object.entries(found[index]).map(([name, value]) => [`${scope}.${name}`, value]),
            );
            return all.length
                ? table({Variable: ([name]) => name, Value: ([, value]) => glimpse(value)}, all)
                : nothing("braces", "No variable is set.");
        },
    );

/** @param {Json} run */
const report = ({steps, would_send, log, debug}) => [
    table(
        {
            Block: step => step.node,
            "Left by": step => step.port ?? muted("ended here"),
            Payload: step => glimpse(step.msg.error ?? step.msg.payload),
        },
        steps,
    ),
    would_send.length > 0 && [h("h3", {}, "Would send"), listing(pretty(would_send))],
    log.length + debug.length > 0 && [h("h3", {}, "Debug and log"), entryTable([...debug, ...log])],
];

/**
 * Tries the flow as it is drawn, deployed or not.
 * @param {() => Json} draft
 * @param {() => Json[]} triggers
 * @param {(steps: Json[]) => void} trace
 */
export function testTab(draft, triggers, trace) {
    const result = div("stack");
    let message = form(object({}), {payload: '{"temp": 92}'});
    async function run() {
        const {node, topic, payload = ""} = message.read();
        const start = triggers().find(({id}) => id === node) ?? triggers()[0];
        const msg = {
            topic: topic ?? start?.config?.topic?.replace(/[+#]/g, "1"),
            payload: parseOrText(payload),
        };
        const outcome = await api
            .post(`${FLOWS}/test`, {flow: draft(), node: start?.id, msg})
            .catch(error => error);
        trace(outcome.steps ?? []);
        redraw(result, outcome.steps ? report(outcome) : note("bad", outcome.message));
    }
    return () => {
        const starts = triggers().map(({id}) => id);
        message = form(
            object({
                ...(starts.length > 1 && {
                    node: text(undefined, {title: "Start at", enum: starts, default: starts[0]}),
                }),
                topic: text("By default, one that the trigger listens to."),
                payload: text(),
            }),
            message.read(),
        );
        return div(
            "workbench flipped",
            div(
                "stack",
                message.element,
                div(
                    "buttons",
                    command("Run test", run, {icon: "play-fill"}),
                    muted("It sends and stores nothing."),
                ),
            ),
            result,
        );
    };
}
