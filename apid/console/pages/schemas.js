import {api, path} from "../core/api.js";
import {command, heading, opener, rowCommand} from "../ui/controls.js";
import {confirmDelete, edit, pick} from "../ui/dialogs.js";
import {formWithCode} from "../ui/editor.js";
import {flag, form, object, text} from "../ui/form.js";
import {fromArray, list} from "../ui/table.js";

/**
 * `key` and `code` are the members that hold one's name and its text.
 * @type {Json[]}
 */
const KINDS = [
    {
        label: "Protobuf schema",
        about: "Decodes and encodes binary payloads.",
        route: "/schemas/protobuf",
        language: "protobuf",
        key: "name",
        code: "content",
        example: 'syntax = "proto3";\n\nmessage Reading {\n  string device = 1;\n  double temp = 2;\n}\n',
    },
    {
        label: "Custom format",
        about: "Lua that reads and writes a payload format of your own.",
        route: "/schemas/custom",
        language: "lua",
        key: "name",
        code: "content",
        example:
            "function decode(payload)\n  return {temp = tonumber(payload)}\nend\n\nfunction encode(row)\n  return tostring(row.temp)\nend\n",
    },
    {
        label: "Lua function",
        about: "A function of your own, for use in SQL.",
        route: "/udf/lua",
        language: "lua",
        key: "id",
        code: "script",
        example: "function fahrenheit(celsius)\n  return celsius * 9 / 5 + 32\nend\n",
        more: {
            description: text(),
            isAgg: flag("It takes the values of a whole window.", {title: "Aggregate"}),
        },
    },
];

/** @param {Json} kind @param {Json} value */
const formOf = (kind, value) =>
    formWithCode(
        code =>
            form(
                object(
                    {
                        ...(!value[kind.key] && {[kind.key]: text(undefined, {title: "Name"})}),
                        [kind.code]: code,
                        ...kind.more,
                    },
                    kind.key,
                    kind.code,
                ),
                value,
            ),
        kind.language,
    );

async function create() {
    const kind = await pick(
        "What do you want to add?",
        KINDS.map(kind => ({...kind, value: kind})),
    );
    if (kind)
        await edit(
            kind.label,
            formOf(kind, {[kind.code]: kind.example}),
            body => api.post(kind.route, body),
            {verb: "Create"},
        );
}

/** @param {Json} item */
const kindOf = ({label}) => KINDS.find(kind => kind.label === label);

/** @param {Json} item */
const routeOf = item => kindOf(item).route + path`/${item.name}`;

/** @param {Json} item */
const change = async item =>
    edit(item.name, formOf(kindOf(item), await api.get(routeOf(item))), body => api.put(routeOf(item), body));

const load = async () =>
    (
        await Promise.all(
            KINDS.map(async ({route, label}) =>
                (await api.get(route)).map((/** @type {string} */ name) => ({name, label})),
            ),
        )
    ).flat();

/** @param {View} view */
export const schemas = async view => [
    heading(
        "Schemas and functions",
        "Payload formats and SQL functions of your own.",
        command("New", create, {icon: "plus-lg", look: "primary"}),
    ),
    await list(view, {
        load: fromArray(load),
        empty: ["braces", "There are none yet. JSON needs no schema."],
        columns: {
            Name: item => opener(item.name, () => change(item)),
            Kind: ({label}) => label,
            "": item => [
                rowCommand(`Edit ${item.name}`, "pencil", () => change(item)),
                rowCommand(`Delete ${item.name}`, "trash", () =>
                    confirmDelete(item.name, "This is refused while a stream or a rule needs it.", () =>
                        api.delete(routeOf(item)),
                    ),
                ),
            ],
        },
    }),
];
