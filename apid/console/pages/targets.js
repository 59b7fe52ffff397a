// The lists of connectors, actions and sources.
import {api, withQuery} from "../core/api.js";
import {count, counted, title} from "../core/format.js";
import {without} from "../core/json.js";
import {createTarget, deleteTarget, editTarget, switchTarget, targetState} from "../parts/targets.js";
import {code, command, heading, link, muted, opener, rowCommand, twoLines} from "../ui/controls.js";
import {fromArray, list} from "../ui/table.js";

/**
 * @param {import("../parts/targets.js").Noun} noun
 * @param {{about: string, icon: IconName, columns: import("../ui/table.js").Columns,
 *          add?: (targets: Json[]) => Promise<Json[]>}} options `add` gives the rows of one page their
 * figures
 */
const page =
    (noun, {about, icon, columns, add}) =>
    async (/** @type {View} */ view) => [
        heading(
            `${title(noun)}s`,
            about,
            command(`New ${noun}`, () => createTarget(noun), {icon: "plus-lg", look: "primary"}),
        ),
        await list(view, {
            async load(query) {
                const {data, meta} = await fromArray(() => api.get(`${noun}s`))(query);
                return {data: add && data.length ? await add(data) : data, meta};
            },
            empty: [icon, `There are no ${noun}s yet.`],
            columns: {
                Name: target =>
                    twoLines(
                        noun === "connector"
                            ? opener(target.name, () => editTarget(noun, target))
                            : link(target.name, [`${noun}s`, target.id]),
                        target.description,
                    ),
                Type: target => title(target.type),
                State: target =>
                    twoLines(targetState(target), target.enable ? target.status_reason : undefined),
                ...columns,
                "": target => [
                    rowCommand(
                        `${target.enable ? "Disable" : "Enable"} ${target.id}`,
                        target.enable ? "pause-fill" : "play-fill",
                        () => switchTarget(noun, target),
                    ),
                    rowCommand(`Edit ${target.id}`, "pencil", () =>
                        editTarget(noun, without(target, "figures")),
                    ),
                    rowCommand(`Delete ${target.id}`, "trash", () => deleteTarget(noun, target.id)),
                ],
            },
        }),
    ];

export const connectors = page("connector", {
    about: "The addresses and credentials of outside systems.",
    icon: "plug",
    columns: {
        "Used by": ({actions = [], sources = []}) =>
            [
                actions.length && counted(actions.length, "action"),
                sources.length && counted(sources.length, "source"),
            ]
                .filter(Boolean)
                .join(", ") || muted("nothing"),
    },
});

export const actions = page("action", {
    about: "What a rule sends through a connector for each row.",
    icon: "lightning-charge",
    async add(targets) {
        const {ruled} = await api.get(withQuery("overview", {action: targets.map(({id}) => id)}));
        return targets.map(target => ({
            ...target,
            figures: ruled?.actions.each.find((/** @type {Json} */ {id}) => id === target.id),
        }));
    },
    columns: {
        "#Rules": ({rules}) => count(rules.length),
        "#Delivered": ({figures}) => count(figures?.delivered),
        "#Waiting": ({figures}) => count(figures?.backlog),
        "#Failed": ({figures}) => count(figures?.failed),
    },
});

export const sources = page("source", {
    about: "What Weir reads from outside systems, for rules to select from.",
    icon: "inbox",
    columns: {"Select from": ({id}) => code(`"$bridges/${id}"`), "#Rules": ({rules}) => count(rules.length)},
});
