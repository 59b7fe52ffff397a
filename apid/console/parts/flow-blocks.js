// The dialogs that add, change and wire a flow's blocks. Each changes the flow that it is given.
import {api} from "../core/api.js";
import {div, h, redraw} from "../core/dom.js";
import {title} from "../core/format.js";
import {compact, parseOrText} from "../core/json.js";
import {button, muted, select} from "../ui/controls.js";
import {edit, pick} from "../ui/dialogs.js";
import {editor} from "../ui/editor.js";
import {checkRequired, form, object, text} from "../ui/form.js";

/** @typedef {Map<string, Json>} BlockTypes */

const OPERANDS = {const: "Constant", path: "Path", template: "Template", expr: "Expression"};

/** @type {Record<string, string>} */
const GROUPS = {trigger: "Triggers", logic: "Logic", action: "Actions"};

/**
 * By block type, the setting that names a connection of that type, or an endpoint.
 * @type {Record<string, string[]>}
 */
const PEERS = {
    http_request: ["endpoint", "http"],
    mqtt_out: ["broker", "mqtt"],
    tsdb_write: ["server", "influxdb"],
    webhook: ["endpoint"],
};

/** @param {Json} node */
export const nameOf = node => node.name || node.id;

/**
 * A setting such as {"path": "msg.topic"}.
 * @param {Json} schema
 */
const operandControl = schema => (/** @type {Json} */ value) => {
    const [[kind, given] = ["path", undefined]] = Object.entries(value ?? {});
    const shown = kind === "const" ? JSON.stringify(given) : compact(given);
    const menu = select(Object.entries(OPERANDS), kind, {"aria-label": "Kind of value"});
    const box = h("input", {
        value: shown,
        spellcheck: "false",
        placeholder: compact(Object.values(schema.default ?? {})[0]),
    });
    const read = () => {
        if (box.value === shown && menu.value === kind) return value;
        return box.value
            ? {[menu.value]: menu.value === "const" ? parseOrText(box.value) : box.value}
            : undefined;
    };
    return {element: div("pair operand", box, menu), read};
};

/**
 * Gives each setting that takes any JSON, which in a block is a value, its control.
 * @param {Json} schema
 * @returns {Json}
 */
function withOperands(schema) {
    if (schema.properties)
        return {
            ...schema,
            properties: Object.fromEntries(
                Object.entries(schema.properties).map(([name, own]) => [name, withOperands(own)]),
            ),
        };
    if (schema.items) return {...schema, items: withOperands(schema.items)};
    return schema.type || schema.anyOf ? schema : {...schema, control: operandControl(schema)};
}

/** @param {Json} type */
async function settingsOf(type) {
    const schema = withOperands(type.config),
        {properties} = schema,
        [setting, connection] = PEERS[type.type] ?? [];
    if (properties.code)
        properties.code = {
            ...properties.code,
            control: (/** @type {string} */ code = "") => editor("lua", code, {label: "Code"}),
        };
    if (setting) {
        /** @type {Json[]} */
        const peers = await api.get(connection ? "/api/v1/connections" : "/api/v1/webhook-endpoints");
        const ids = peers.filter(peer => peer.type === connection).map(({id}) => id);
        properties[setting] = {...properties[setting], enum: connection === "mqtt" ? ["local", ...ids] : ids};
    }
    return schema;
}

/**
 * Those that the type always has, and those that its settings name.
 * @param {Json} type
 * @param {Json} config
 * @returns {string[]}
 */
function portsOf(type, config) {
    const cases = (config.cases ?? []).map((/** @type {Json} */ {port}) => port);
    const returns = config.returns ?? type.config.properties.returns?.default ?? [];
    return [...new Set([...cases, ...returns, ...(config.ports ?? []), ...type.ports])].filter(Boolean);
}

/**
 * For each port, a tick for each block that it may lead to. Wires keep their order.
 * @param {Json[]} targets
 * @param {Json} given
 */
function wiring(targets, given = {}) {
    /** @type {Map<string, Set<string>>} */
    const wires = new Map(Object.entries(given).map(([port, ids]) => [port, new Set(ids)]));
    const element = div("fields");
    /** @type {string[]} */
    let ports = [];
    /** @param {string} port */
    const row = port => {
        const ids = wires.get(port) ?? new Set();
        wires.set(port, ids);
        return h(
            "div",
            {class: "field", role: "group", "aria-label": `Port ${port}`},
            h("code", {}, port),
            div(
                "ticks",
                targets.map(node =>
                    h(
                        "label",
                        {},
                        h("input", {
                            type: "checkbox",
                            checked: ids.has(node.id),
                            onchange: () => ids.delete(node.id) || ids.add(node.id),
                        }),
                        nameOf(node),
                    ),
                ),
            ),
        );
    };
    return {
        element,
        /** @param {string[]} names */
        setPorts(names) {
            if (`${names}` !== `${ports}`)
                redraw(
                    element,
                    targets.length ? names.map(row) : muted("There is no block to wire it to yet."),
                );
            ports = names;
        },
        read: () =>
            Object.fromEntries(
                ports.filter(port => wires.get(port)?.size).map(port => [port, [...(wires.get(port) ?? [])]]),
            ),
    };
}

/** @param {Json} flow @param {Json} node */
function removeBlock(flow, node) {
    flow.nodes = flow.nodes.filter((/** @type {Json} */ other) => other !== node);
    for (const other of flow.nodes)
        other.wires = Object.fromEntries(
            Object.entries(other.wires ?? {})
                .map(([port, ids]) => [port, ids.filter((/** @type {string} */ id) => id !== node.id)])
                .filter(([, ids]) => ids.length),
        );
}

/**
 * A menu of the ports from which a new block may be wired.
 * @param {Json} flow
 * @param {BlockTypes} types
 */
function feeder(flow, types) {
    /** @type {{node: Json, port: string}[]} */
    const ports = flow.nodes.flatMap((/** @type {Json} */ node) =>
        portsOf(types.get(node.type), node.config ?? {}).map(port => ({node, port})),
    );
    const likeliest = ports
        .map(({node, port}) => port !== "error" && !node.wires?.[port]?.length && node)
        .reverse()
        .find(Boolean);
    const menu = select(
        [
            ["", "Nothing yet"],
            ...ports.map(
                ({node, port}, index) =>
                    /** @type {[string, string]} */ ([`${index}`, `${nameOf(node)}: ${port}`]),
            ),
        ],
        `${ports.findIndex(({node, port}) => node === likeliest && !node.wires?.[port]?.length)}`,
    );
    return {
        title: "Comes after",
        control: () => ({element: menu, read: () => (menu.value ? ports[Number(menu.value)] : undefined)}),
    };
}

/** @param {Json} flow @param {BlockTypes} types @param {Json} node one of the flow's, or one to add */
export async function editBlock(flow, types, node) {
    const type = types.get(node.type),
        isNew = !flow.nodes.includes(node),
        schema = await settingsOf(type);
    const head = form(
        object({
            name: text(undefined, {example: node.id}),
            ...(isNew && type.category !== "trigger" && {after: feeder(flow, types)}),
        }),
        {name: node.name},
    );
    const settings = form(schema, node.config);
    const wires = wiring(
        flow.nodes.filter(
            (/** @type {Json} */ other) => other !== node && types.get(other.type).category !== "trigger",
        ),
        node.wires,
    );
    const followSettings = () => wires.setPorts(portsOf(type, settings.read()));
    settings.element.addEventListener("input", followSettings);
    followSettings();

    const save = () => {
        const {name, after} = head.read(),
            config = checkRequired(schema, settings.read());
        followSettings();
        Object.assign(node, {name, config, wires: wires.read()});
        if (isNew) flow.nodes.push(node);
        if (after)
            after.node.wires = {
                ...after.node.wires,
                [after.port]: [...(after.node.wires?.[after.port] ?? []), node.id],
            };
    };
    const element = [muted(type.doc), head.element, settings.element, h("h3", {}, "Wires"), wires.element];
    await edit(
        isNew ? `New block: ${title(node.type)}` : `${title(node.type)}: ${nameOf(node)}`,
        {...settings, element},
        save,
        {
            verb: "Done",
            more: close =>
                !isNew && button("Remove block", () => close(removeBlock(flow, node)), {icon: "trash"}),
        },
    );
}

/** @param {Json} flow @param {BlockTypes} types */
export async function addBlock(flow, types) {
    const type = await pick(
        "Add a block",
        Object.entries(GROUPS).flatMap(([category, group]) =>
            [...types.values()]
                .filter(type => type.category === category)
                .map(({type, doc}) => ({group, label: title(type), about: doc, value: type})),
        ),
    );
    if (!type) return;
    let id = type;
    for (let number = 2; flow.nodes.some((/** @type {Json} */ node) => node.id === id); number++)
        id = `${type}_${number}`;
    await editBlock(flow, types, {id, type});
}
