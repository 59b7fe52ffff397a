// Connectors, and the actions and sources on them: what their pages and the rule editor share.
import {api, path} from "../core/api.js";
import {div, redraw} from "../core/dom.js";
import {title} from "../core/format.js";
import {without} from "../core/json.js";
import {badge, command, link, select} from "../ui/controls.js";
import {confirmDelete, edit, pick} from "../ui/dialogs.js";
import {form} from "../ui/form.js";

/** @typedef {"connector" | "action" | "source"} Noun */

/** @param {Json} target */
export function targetState({enable, status}) {
    if (enable === false) return badge("Disabled", "off");
    return badge(title(status), status === "connected" ? "good" : status === "connecting" ? "warn" : "bad");
}

/**
 * An outbox belongs to an action, to a stream rule's sink, or to Weir itself.
 * @param {string} id
 */
export function outboxLink(id) {
    const rule = /^sink:(.*):[^:]*$/s.exec(id)?.[1];
    if (rule) return link(id, ["rules", rule]);
    return /^(?!connector:|flow)\w+:/.test(id) ? link(id, ["actions", id]) : id;
}

/**
 * A menu of the type's connectors, with a button that makes another.
 * @param {string} type
 * @param {string[]} names
 */
const connectorControl =
    (type, names) =>
    (/** @type {string | undefined} */ value = names[0]) => {
        const menu = select([...new Set(value ? [...names, value] : names)], value ?? "");
        const create = async () => {
            const made = await editTarget("connector", {type});
            if (made) redraw(menu, [...menu.options], new Option(made.name, made.name, true, true));
        };
        return {
            element: div("repeat", menu, command("New connector", create, {icon: "plus-lg"})),
            read: () => menu.value || undefined,
        };
    };

/**
 * The type's own settings go ahead of those that every type has.
 * @param {Noun} noun
 * @param {Json} target
 */
async function schemaOf(noun, {type, id}) {
    const schema = (await api.get(path`kinds/${type}`))[noun];
    const {name, description, tags, enable, resource_opts} = schema.properties;
    const own = without(schema.properties, "type", "name", "description", "tags", "enable", "resource_opts");
    if (own.connector) {
        const fitting = (await api.get("connectors")).filter((/** @type {Json} */ {id}) =>
            id.startsWith(`${schema.properties.type.enum[0]}:`),
        );
        own.connector = {
            control: connectorControl(
                type,
                fitting.map((/** @type {Json} */ {name}) => name),
            ),
        };
    }
    const queueing = resource_opts && {
        resource_opts: {
            ...resource_opts,
            title: noun === "action" ? "Queueing and retries" : "Health checks",
            description: "",
        },
    };
    return {
        ...schema,
        properties: {
            ...(!id && {name}),
            ...own,
            ...queueing,
            description,
            tags,
            enable: {...enable, title: "Enabled"},
        },
    };
}

/**
 * Makes a target, or changes one that has an `id`. Gives what was saved.
 * @param {Noun} noun
 * @param {Json} target
 * @returns {Promise<Json>}
 */
export async function editTarget(noun, target) {
    const {id, type} = target;
    /** @param {Json} body */
    const save = body => (id ? api.put(path`${noun}s/${id}`, body) : api.post(`${noun}s`, body));
    return edit(
        id ? `${title(noun)} ${id}` : `New ${title(type)} ${noun}`,
        form(await schemaOf(noun, target), target),
        save,
        {verb: id ? "Save" : "Create", test: body => api.post(`${noun}s_probe`, {name: "untitled", ...body})},
    );
}

/** @param {Noun} noun @returns {Promise<Json>} */
export async function createTarget(noun) {
    /** @type {Json[]} */
    const kinds = await api.get("kinds");
    const type = await pick(
        `New ${noun}`,
        kinds
            .filter(({objects}) => objects.includes(noun))
            .map(({type, aliases}) => ({label: title(type), about: aliases.join(", "), value: type})),
    );
    return type && editTarget(noun, {type});
}

/** @param {Noun} noun @param {Json} target */
export const switchTarget = (noun, {id, enable}) => api.put(path`${noun}s/${id}/enable/${`${!enable}`}`);

/** @type {Record<Noun, string>} */
const LOSSES = {
    connector: "This is refused while an action or a source uses it.",
    action: "This is refused while a rule uses it. Rows that are waiting get one more try, then become dead letters.",
    source: "Weir stops reading from it.",
};

/** @param {Noun} noun @param {string} id @param {() => void} [then] */
export const deleteTarget = (noun, id, then) =>
    confirmDelete(`the ${noun} ${id}`, LOSSES[noun], async () => {
        await api.delete(path`${noun}s/${id}`).catch(error => {
            const users = ["rules", "actions", "sources"].flatMap(name => error.body?.[name] ?? []);
            throw users.length
                ? new Error(
                      `${id} is used by ${users.slice(0, 10).join(", ")}. Change or delete those first.`,
                  )
                : error;
        });
        then?.();
    });
