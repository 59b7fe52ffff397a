import {api, everything, path, withQuery} from "../core/api.js";
import {h} from "../core/dom.js";
import {csv, download} from "../core/files.js";
import {counted, time} from "../core/format.js";
import {compact, pretty} from "../core/json.js";
import {
    button,
    command,
    facts,
    heading,
    listing,
    note,
    opener,
    rowCommand,
    toast,
    twoLines,
} from "../ui/controls.js";
import {confirm, confirmDelete, show} from "../ui/dialogs.js";
import {fromPages, list} from "../ui/table.js";

/** @param {Json} letter */
const showLetter = letter =>
    show(
        `Dead letter ${letter.id}`,
        facts({
            Reason: letter.reason,
            Time: time(letter.time),
            Rule: letter.rule,
            Action: letter.action,
            Topic: letter.topic,
            "Client ID": letter.clientid,
            "Idempotency key": letter.key,
        }),
        letter.truncated && note("warn", "Only the start of this row is shown. A replay sends all of it."),
        listing(pretty(letter.row)),
    );

/** @param {string} route */
async function replay(route) {
    const {count, left} = await api.post(route);
    const stayed = left ? ` ${counted(left, "other")} stayed, since the action is missing or disabled.` : "";
    toast(`${counted(count, "row")} queued again.${stayed}`, left ? "bad" : "good");
}

/**
 * Says how many letters the filters match, and gives filters that leave out any that come later.
 * @param {Json} filters
 */
async function matching(filters) {
    const {meta} = await api.get(withQuery("dead_letters", {...filters, limit: 1}));
    if (!meta.count) throw new Error("There is no such dead letter.");
    const {data} = await api.get(withQuery("dead_letters", {...filters, limit: 1, page: meta.count}));
    return {amount: counted(meta.count, "dead letter"), query: {...filters, until: data[0]?.time ?? 0}};
}

/** @param {Json} filters */
async function replayAll(filters) {
    const {amount, query} = await matching(filters);
    if (
        await confirm(
            `Replay ${amount}?`,
            "Each row goes to its action again, with the same idempotency key.",
            "Replay",
            "primary",
        )
    )
        await replay(withQuery("dead_letters/replay", query));
}

/** @param {Json} filters */
async function deleteAll(filters) {
    const {amount, query} = await matching(filters);
    await confirmDelete(amount, "Their rows are lost for good.", () =>
        api.delete(withQuery("dead_letters", query)),
    );
}

/** @param {Json} filters */
async function exportAll(filters) {
    const letters = await everything("dead_letters", filters);
    download(
        "dead-letters.csv",
        csv(
            ["id", "time", "rule", "action", "reason", "topic", "clientid", "key", "row", "truncated"],
            letters.map(letter => ({...letter, time: new Date(letter.time).toISOString()})),
        ),
    );
}

/** @param {View} view */
export const deadLetters = async view => [
    heading("Dead letters", "Rows that could not be delivered. Mend the cause, then replay them."),
    await list(view, {
        load: fromPages("dead_letters"),
        filters: {rule: "Exact rule ID", action: "Exact action"},
        tools: filters => [
            button("Export CSV", () => exportAll(filters), {icon: "download"}),
            command("Delete all", () => deleteAll(filters), {icon: "trash"}),
            command("Replay all", () => replayAll(filters), {
                icon: "arrow-counterclockwise",
                look: "primary",
            }),
        ],
        empty: ["check-circle-fill", "There are no dead letters."],
        columns: {
            Time: letter => opener(time(letter.time), () => showLetter(letter)),
            Action: letter => twoLines(letter.action, `from ${letter.rule}`),
            Reason: letter => h("span", {class: "clipped"}, letter.reason),
            Row: letter => h("code", {class: "clipped"}, compact(letter.row).slice(0, 300)),
            "": ({id}) => [
                rowCommand(`Replay letter ${id}`, "arrow-counterclockwise", () =>
                    replay(path`dead_letters/${id}/replay`),
                ),
                rowCommand(`Delete letter ${id}`, "trash", () =>
                    confirmDelete("this dead letter", "Its row is lost for good.", () =>
                        api.delete(path`dead_letters/${id}`),
                    ),
                ),
            ],
        },
    }),
];
