// The rule editor's tests: on one sample, and running on live or simulated messages.
import {api, listen, path} from "../core/api.js";
import {div, h, redraw} from "../core/dom.js";
import {counted} from "../core/format.js";
import {compact, pretty} from "../core/json.js";
import {button, listing, muted, note} from "../ui/controls.js";
import {form, object, parseField, text} from "../ui/form.js";
import {isStreamRule} from "./rules.js";
import {SAMPLE_ROWS} from "./sql-examples.js";

const MOST_SHOWN = 50,
    MOST_READ = 10_000;

/** @param {string} sql */
const filterOf = sql => /\bFROM\s+["']([^"']+)/i.exec(sql)?.[1];

/**
 * A topic that the SQL reads.
 * @param {string} sql
 */
const topicFor = sql => filterOf(sql)?.replace(/[+#]/g, "1") ?? "sensors/1";

/**
 * Tries a topic rule on a message that the user writes.
 * @param {Json[]} events
 * @param {() => void} onChange
 */
export function sampleTest(events, onChange) {
    const payload = h("textarea", {rows: 5, spellcheck: "false"}),
        topic = h("input", {spellcheck: "false"});
    const message = form(
        object({
            topic: {control: () => ({element: topic, read: () => topic.value || topic.placeholder})},
            payload: {control: () => ({element: payload, read: () => payload.value})},
        }),
    );
    const result = h("div", {"aria-live": "polite"});
    message.element.addEventListener("input", onChange);
    return {
        element: div("stack", message.element, h("h3", {}, "Result"), result),
        /** @param {Json} sample */
        use(sample) {
            payload.value = pretty(sample);
        },

        /**
         * Gives a function that shows the result, or throws if the SQL is refused.
         * @param {Json} rule
         */
        async run({sql, dialect, topic_filter}) {
            const event = events.find(
                ({event, alias}) => filterOf(sql) && [event, alias].includes(filterOf(sql)),
            );
            topic.placeholder = topicFor(sql);
            message.element.hidden = Boolean(event);
            const context = event ? {event_type: event.event_type} : message.read();
            const {matched, projected, error} = await api.post("/api/v1/rules/test", {
                sql,
                dialect,
                topic_filter,
                context,
            });
            return () =>
                redraw(
                    result,
                    error
                        ? note("warn", error)
                        : matched
                          ? listing(JSON.stringify(projected, null, 2))
                          : muted("No row: this message does not pass FROM and WHERE."),
                );
        },

        /** @param {string} reason */
        fail: reason => redraw(result, muted(reason)),
    };
}

/**
 * A box for the rows of each stream that the SQL names.
 * @param {() => string[]} streamsRead
 */
function simulation(streamsRead) {
    const element = div("stack");
    /** @type {Map<string, ReturnType<typeof form>>} */
    const forms = new Map();
    /** @param {string} name */
    function formOf(name) {
        const payload = text("One JSON object on each line. Empty it to read the real stream.", {
            title: `Simulated rows of ${name}`,
        });
        const made =
            forms.get(name) ?? form(object({payload}), {payload: SAMPLE_ROWS.map(compact).join("\n")});
        forms.set(name, made);
        return made;
    }
    return {
        element,
        update: () =>
            redraw(
                element,
                streamsRead().map(name => formOf(name).element),
            ),
        read: () =>
            Object.fromEntries(
                streamsRead().flatMap(name => {
                    /** @type {string[]} */
                    const lines = (formOf(name).read().payload ?? "")
                        .split("\n")
                        .filter((/** @type {string} */ line) => line.trim());
                    const data = lines.map(line => parseField(`A row of ${name}`, line));
                    return data.length ? [[name, {data, interval: 500, loop: true}]] : [];
                }),
            ),
    };
}

/**
 * Runs the SQL in ruled until it is stopped, and shows the newest rows. Nothing is sent to any action.
 * @param {View} view
 * @param {() => Json} draft
 * @param {() => string[]} streamsRead
 */
export function runningTest(view, draft, streamsRead) {
    const simulated = simulation(streamsRead),
        controls = div("buttons"),
        progress = muted(""),
        rows = div("rows");
    let running = new AbortController();

    /** @param {string} id @param {AbortSignal} signal */
    async function watch(id, signal) {
        let total = 0;
        progress.textContent = "Waiting for rows…";
        await api.post(path`/ruletest/${id}/start`);
        await listen(path`/test/${id}`, signal, texts => {
            total += texts.length;
            rows.prepend(
                ...texts
                    .slice(-MOST_SHOWN)
                    .reverse()
                    .map(row => h("code", {}, row.slice(0, 2000))),
            );
            [...rows.children].slice(MOST_SHOWN).forEach(row => row.remove());
            progress.textContent = total ? `${counted(total, "row")}, newest first` : progress.textContent;
            if (total >= MOST_READ) running.abort();
        });
    }

    async function start() {
        const rule = draft(),
            {sql, dialect, options} = rule,
            id = `console-${Math.random().toString(36).slice(2)}`;
        await api.post("/ruletest", {
            id,
            sql,
            dialect,
            ...(isStreamRule(rule) && {options, mockSource: simulated.read()}),
        });
        const {signal} = (running = new AbortController());
        const end = () => api.delete(path`/ruletest/${id}`).catch(() => {});
        addEventListener("pagehide", end, {signal});
        view.signal.addEventListener("abort", () => running.abort(), {signal});
        redraw(rows);
        offer(button("Stop", () => running.abort(), {icon: "pause-fill"}));
        watch(id, signal)
            .catch(error => signal.aborted || rows.prepend(note("bad", error.message)))
            .then(() => {
                running.abort();
                progress.textContent = "Stopped.";
                offer(starter);
                return end();
            });
        if (view.signal.aborted) running.abort();
    }

    /** @param {HTMLElement} control */
    function offer(control) {
        const hadFocus = controls.contains(document.activeElement);
        redraw(controls, control, progress);
        if (hadFocus) control.focus();
    }

    const starter = button("Start test", start, {icon: "play-fill"});
    offer(starter);
    progress.textContent = "It sends nothing to the actions.";
    return {element: div("stack", simulated.element, controls, rows), update: simulated.update};
}
