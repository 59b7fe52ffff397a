// Rules to and from files.
import {api} from "../core/api.js";
import {h} from "../core/dom.js";
import {download} from "../core/files.js";
import {counted} from "../core/format.js";
import {pretty, without} from "../core/json.js";
import {toast} from "../ui/controls.js";
import {edit, pick} from "../ui/dialogs.js";
import {form, object, parseField} from "../ui/form.js";

const MOST_WARNINGS = 3;

export async function exportRules() {
    const family = await pick("Export", [
        {label: "Topic rules", about: "Without the connectors and actions that they name.", value: "topic"},
        {
            label: "Stream rules",
            about: "With streams, tables, schemas and functions. Secrets are masked.",
            value: "stream",
        },
    ]);
    if (family === "topic") download("topic-rules.json", pretty((await api.get("configuration")).rules));
    else if (family === "stream") download("stream-rules.json", pretty(await api.get("/data/export")));
}

/** @param {Json[]} rules */
async function importTopicRules(rules) {
    const settings = rules.map(rule => without(rule ?? {}, "from", "created_at", "last_modified_at"));
    const {warnings} = await api.post("configuration", {rules: settings});
    warnings.slice(0, MOST_WARNINGS).forEach((/** @type {string} */ warning) => toast(warning, "warn"));
    toast(`Imported ${counted(rules.length, "rule")}.`);
}

/** @param {{content?: string}} given */
async function importText({content = ""}) {
    const found = parseField("content", content),
        rules = Array.isArray(found) ? found : found?.data;
    if (Array.isArray(rules)) return importTopicRules(rules);
    await api.post("/data/import?partial=1", {content});
    toast("Imported.");
}

export function importRules() {
    const box = h("textarea", {rows: 14, spellcheck: "false"});
    const file = h("input", {
        type: "file",
        accept: ".json,application/json",
        onchange: async () => {
            box.value = (await file.files?.[0]?.text()) ?? box.value;
        },
    });
    return edit(
        "Import rules",
        form(
            object({
                file: {control: () => ({element: file, read() {}})},
                content: {
                    title: "Or paste it",
                    description:
                        "An export of Weir's, eKuiper's or NeuronEX's, or an array of /api/v5 rules. It overwrites what has the same ID.",
                    control: () => ({element: box, read: () => box.value.trim()}),
                },
            }),
        ),
        importText,
        {verb: "Import"},
    );
}
