import {address, go} from "../core/address.js";
import {api, withQuery} from "../core/api.js";
import {count} from "../core/format.js";
import {exportRules, importRules} from "../parts/rule-transfer.js";
import {deleteRule, describeAction, isStreamRule, ruleState, switchRule} from "../parts/rules.js";
import {chips, command, heading, link, muted, rowCommand, twoLines} from "../ui/controls.js";
import {list} from "../ui/table.js";

/** @param {Json} query */
async function load(query) {
    /** @type {{data: Json[], meta: Json}} */
    const {data, meta} = await api.get(withQuery("rules", query));
    const [overview, streamRules] = await Promise.all([
        data.length && api.get(withQuery("overview", {rule: data.map(({id}) => id)})),
        data.some(isStreamRule) ? api.get("/rules") : [],
    ]);
    const own = (/** @type {Json[] | undefined} */ items, /** @type {Json} */ rule) =>
        items?.find(({id}) => id === rule.id);
    return {
        meta,
        data: data.map(rule => ({
            ...rule,
            figures: own(overview.ruled?.rules.each, rule),
            status: own(streamRules, rule)?.status,
        })),
    };
}

/** @param {View} view */
export const rules = async view => [
    heading(
        "Rules",
        "SQL that turns messages into rows, and sends those on.",
        command("Import", importRules, {icon: "upload"}),
        command("Export", exportRules, {icon: "download"}),
        command("New rule", () => go("rules", "", "edit"), {icon: "plus-lg", look: "primary"}),
    ),
    await list(view, {
        load,
        filters: {
            like_id: "Rule ID",
            like_from: "Topic",
            enable: [
                ["", "Any state"],
                ["true", "Running"],
                ["false", "Stopped"],
            ],
        },
        empty: ["funnel", "There are no rules yet."],
        columns: {
            Rule: rule =>
                twoLines(
                    [
                        link(rule.id, ["rules", rule.id]),
                        rule.tenant !== "default" && muted(` in ${rule.tenant}`),
                    ],
                    rule.description || rule.name || (isStreamRule(rule) && "Stream rule"),
                ),
            State: rule => ruleState(rule, rule.status),
            Reads: rule => chips(rule.from ?? []),
            "Sends to": rule =>
                rule.actions?.length
                    ? chips(rule.actions.map((/** @type {Json} */ item) => describeAction(rule, item).label))
                    : muted("nothing"),
            "#Matched": ({figures}) => count(figures?.matched),
            "#Errors": ({figures}) => count(figures?.errors),
            "": rule => [
                rowCommand(
                    `${rule.enable ? "Stop" : "Start"} ${rule.id}`,
                    rule.enable ? "pause-fill" : "play-fill",
                    () => switchRule(rule),
                ),
                rowCommand(`Edit ${rule.id}`, "pencil", () => go("rules", rule.id, "edit")),
                rowCommand(`Copy ${rule.id}`, "files", () =>
                    location.assign(address(["rules", "", "edit"], {copy: rule.id})),
                ),
                rowCommand(`Delete ${rule.id}`, "trash", () => deleteRule(rule.id)),
            ],
        },
    }),
];
