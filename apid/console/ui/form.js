// Forms from JSON Schema. What the user leaves alone is given back as it came, so a default stays a default.
import {div, h, redraw, uniqueId} from "../core/dom.js";
import {title} from "../core/format.js";
import {compact, parse, parseOrText} from "../core/json.js";
import {button, select} from "./controls.js";

/**
 * @typedef {{element: HTMLElement, read: () => Json}} Control `read` gives undefined for what is not set
 * @typedef {{schema: Json, value: Json, name: string, path: string, required?: boolean}} Slot
 */

const SHOWN_AT_FIRST = 6;
const LONG_TEXTS =
    /(^|_)(body|credentials|payload|pem|private_key|script|service_account_json|sql|template)$|Template$/;

/**
 * A text box or a menu, whose text stands for a value.
 * @param {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} element
 * @param {Json} value
 * @param {string} text
 * @param {(text: string) => Json} meaning
 * @returns {Control}
 */
function spelled(element, value, text, meaning) {
    element.value = text;
    const untouched = element.value;
    return {
        element,
        read: () =>
            element.value === untouched ? value : element.value ? meaning(element.value) : undefined,
    };
}

/** @param {Slot} slot */
function menu({schema, value, required}) {
    const options = [...new Set([...schema.enum, value])].filter(option => option !== undefined);
    const blank = "default" in schema ? `Default (${schema.default})` : required ? "Choose…" : "Default";
    const element = select([["", blank], ...options.map(compact)], "");
    return spelled(element, value, compact(value), text => options.find(option => compact(option) === text));
}

/** @param {Slot} slot @returns {Control} */
function checkbox({schema, value}) {
    const was = value ?? schema.default ?? false,
        element = h("input", {type: "checkbox", checked: Boolean(was)});
    return {element, read: () => (element.checked === Boolean(was) ? value : element.checked)};
}

/** @param {Slot} slot */
function textBox({schema, value, name}) {
    const isText = schema.type === "string",
        isNumber = ["integer", "number"].includes(schema.type);
    const isAmbiguous = !isText && typeof value === "string" && parseOrText(value) !== value;
    const text = isAmbiguous ? JSON.stringify(value) : compact(value);
    const isLong = !isNumber && (LONG_TEXTS.test(name) || text.includes("\n"));
    const attributes = {
        placeholder: compact(schema.default ?? schema.example),
        spellcheck: "false",
        autocapitalize: "off",
        autocomplete: schema.format === "password" ? "new-password" : "off",
    };
    const element = isLong
        ? h("textarea", {...attributes, rows: 3})
        : h("input", {...attributes, type: schema.format === "password" ? "password" : "text"});
    return spelled(element, value, text, isText ? String : parseOrText);
}

/** @param {Slot} slot */
function lines({schema, value}) {
    const element = h("textarea", {
        rows: 2,
        spellcheck: "false",
        placeholder: schema.default?.join("\n") || "One on each line",
    });
    return spelled(element, value, value?.join("\n") ?? "", text => text.split("\n").filter(Boolean));
}

/**
 * Rows that can be added and removed.
 * @param {string} noun
 * @param {Json[]} values
 * @param {(value: Json, index: number) => Control} make
 */
function repeated(noun, values, make) {
    /** @type {Set<Control>} */
    const controls = new Set();
    const rows = div("stack tight");
    const add = (/** @type {Json} */ value) => {
        const control = make(value, controls.size);
        const row = div(
            "repeat",
            control.element,
            button(
                `Remove from ${noun}`,
                () => {
                    controls.delete(control);
                    row.remove();
                    adder.focus();
                },
                {icon: "x-lg", look: "bare"},
            ),
        );
        controls.add(control);
        rows.append(row);
        return row;
    };
    const adder = button("Add", () => focusIn(add(undefined)), {icon: "plus-lg"});
    adder.setAttribute("aria-label", `Add to ${noun}`);
    values.forEach(add);
    return {
        element: h("div", {class: "stack tight", role: "group"}, rows, div("buttons", adder)),
        read: () => [...controls].map(control => control.read()).filter(value => value !== undefined),
    };
}

/** @param {Slot} slot @returns {Control} */
function pairs({name, value}) {
    const {element, read} = repeated(title(name), Object.entries(value ?? {}), (pair = ["", ""]) => {
        const boxes = ["Name", "Value"].map((label, index) =>
            h("input", {placeholder: label, "aria-label": label, value: pair[index], spellcheck: "false"}),
        );
        return {
            element: div("pair", boxes),
            read: () => (boxes[0].value ? boxes.map(box => box.value) : undefined),
        };
    });
    return {element, read: () => (read().length ? Object.fromEntries(read()) : undefined)};
}

/** @param {Slot} slot @returns {Control} */
function records({schema, value, name, path}) {
    const {element, read} = repeated(title(name), value ?? [], (item, index) =>
        members({schema: schema.items, value: item, name, path: `${path}[${index}]`}),
    );
    return {element, read: () => (read().length || value ? read() : undefined)};
}

/** @param {Slot} slot @returns {Control} */
function controlOf(slot) {
    const {schema} = slot;
    if (schema.control) return schema.control(slot.value);
    if (schema.enum) return menu(slot);
    if (schema.type === "boolean") return checkbox(slot);
    if (schema.type === "array") return schema.items.properties ? records(slot) : lines(slot);
    return schema.additionalProperties ? pairs(slot) : textBox(slot);
}

/** @param {string} label @param {string | undefined} about @param {boolean} isOpen @param {Child} content */
export const fold = (label, about, isOpen, content) =>
    h("details", {open: isOpen}, h("summary", {}, label, " ", h("small", {}, about)), content);

/** @param {Json} schema @returns {string[]} */
const requiredOf = schema => [
    ...(schema.required ?? []),
    ...(schema.allOf ?? []).map((/** @type {Json} */ names) => names.oneOf[0].required[0]),
];

/** @param {Slot} slot */
const needsAttention = ({schema, value, required}) =>
    Boolean(required || value !== undefined || schema.properties || schema.format === "password");

/**
 * Some settings also take a short form, such as a word in the place of a table. That is edited as JSON.
 * @param {Json} schema
 * @param {Json} value
 */
function fitted(schema, value) {
    const shape = Array.isArray(value) ? "array" : typeof value;
    const isOdd = value !== undefined && ["array", "object"].includes(schema.type) && shape !== schema.type;
    return isOdd ? {title: schema.title, description: schema.description} : schema;
}

/**
 * A control with its label and help.
 * @param {Slot} slot
 * @returns {Control}
 */
function field(slot) {
    const {schema, name, path, required} = slot,
        label = schema.title ?? title(name);
    if (schema.properties && !schema.control) {
        const {element, read} = members(slot);
        const isOpen = slot.value !== undefined || name === "parameters" || Boolean(required);
        return {element: fold(label, schema.description, isOpen, element), read};
    }
    const {element, read} = controlOf(slot),
        id = uniqueId();
    const input = element.matches("[role=group]")
        ? element
        : (element.querySelector("input, select, textarea") ?? element);
    input.id = id;
    input.setAttribute("aria-labelledby", `${id}-label`);
    input.setAttribute("aria-describedby", `${id}-help`);
    input.setAttribute("aria-required", `${Boolean(required)}`);
    return {
        element: h(
            "div",
            {class: schema.type === "boolean" ? "field check" : "field", "data-path": path},
            h("label", {for: id, id: `${id}-label`, class: required && "required"}, label),
            element,
            h("small", {id: `${id}-help`}, h("span", {class: "fault"}), schema.description),
        ),
        read,
    };
}

/**
 * The value with aliases under their own names, and without nulls.
 * @param {Json} schema
 * @param {Json} value
 */
const normalized = (schema, value) =>
    Object.fromEntries(
        Object.entries(value ?? {})
            .filter(([, member]) => member !== null)
            .map(([name, member]) => [schema.properties[name]?.["x-alias-of"] ?? name, member]),
    );

/**
 * Members that have no field, or no choice, are kept as they are.
 * @param {Slot} slot
 * @returns {Control}
 */
function members({schema, value, path}) {
    const given = normalized(schema, value),
        required = requiredOf(schema);
    const slots = Object.entries(schema.properties)
        .filter(([, own]) => !own["x-alias-of"] && !(own.enum?.length === 1 && "default" in own))
        .filter(([, own]) => !own.properties || Object.keys(own.properties).length)
        .map(([name, own]) => ({
            schema: fitted(own, given[name]),
            value: given[name],
            name,
            path: path ? `${path}.${name}` : name,
            required: required.includes(name),
        }));
    const fields = slots.map((slot, index) => ({
        ...field(slot),
        name: slot.name,
        isShown: index < SHOWN_AT_FIRST || slots.length <= SHOWN_AT_FIRST + 2 || needsAttention(slot),
    }));
    const elements = (/** @type {boolean} */ shown) =>
        fields.filter(({isShown}) => isShown === shown).map(({element}) => element);
    return {
        element: div(
            "fields",
            elements(true),
            elements(false).length > 0 &&
                fold("More settings", undefined, false, div("fields", elements(false))),
        ),
        read() {
            const all = Object.entries({
                ...given,
                ...Object.fromEntries(fields.map(({name, read}) => [name, read()])),
            });
            const set = all.filter(([, member]) => member !== undefined);
            return set.length ? Object.fromEntries(set) : undefined;
        },
    };
}

/** @param {Element} parent */
function focusIn(parent) {
    /** @type {HTMLElement | null} */ (parent.querySelector("input, select, textarea"))?.focus();
}

/**
 * Beside JSON Schema's keywords, a property may have `control`: a function from its value to a Control.
 * @param {Json} schema of an object
 * @param {Json} value
 */
export function form(schema, value = {}) {
    const {element, read} = members({schema, value, name: "", path: ""});
    return {
        element,
        read: () => read() ?? {},

        /**
         * Marks the field that a refusal such as "auth.token: is required" names.
         * @param {string} message
         */
        blame(message) {
            for (const each of /** @type {NodeListOf<HTMLElement>} */ (
                element.querySelectorAll("[data-path]")
            )) {
                const at = `: ${message}`.indexOf(`: ${each.dataset.path}: `);
                redraw(
                    /** @type {Element} */ (each.querySelector(":scope > small > .fault")),
                    at >= 0 && message.slice(at + `${each.dataset.path}: `.length),
                );
                each.classList.toggle("invalid", at >= 0);
                if (at < 0) continue;
                for (
                    let group = each.closest("details");
                    group;
                    group = group.parentElement?.closest("details") ?? null
                )
                    group.open = true;
                focusIn(each);
            }
        },
    };
}

/**
 * For a value that the API will not see until later.
 * @param {Json} schema
 * @param {Json} value
 */
export function checkRequired(schema, value) {
    const missing = requiredOf(schema).find(name => value[name] === undefined);
    if (missing) throw new Error(`${missing}: is required`);
    return value;
}

/**
 * The schema of an object.
 * @param {Record<string, Json>} properties
 * @param {string[]} required
 */
export const object = (properties, ...required) => ({type: "object", properties, required});

/** @param {string} [description] @param {Json} more */
export const text = (description, more = {}) => ({type: "string", description, ...more});

/** @param {string} [description] @param {Json} more */
export const integer = (description, more = {}) => ({type: "integer", description, ...more});

/** @param {string} [description] @param {Json} more */
export const flag = (description, more = {}) => ({type: "boolean", description, ...more});

/**
 * The value of a text box that holds JSON.
 * @param {string} name
 * @param {string} source
 */
export function parseField(name, source) {
    try {
        return parse(source);
    } catch (error) {
        throw new Error(`${name}: is not JSON (${/** @type {Error} */ (error).message})`);
    }
}
