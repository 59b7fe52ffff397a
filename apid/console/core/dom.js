// Elements are only ever built here, from tags and text. The page's policy forbids parsing markup.

/**
 * Spells out control characters, and those that would turn the text after them around.
 * @param {string} text
 */
const plain = text =>
    text.replace(
        /[^\P{Cc}\t\n\r]|[\u202a-\u202e\u2066-\u2069]/gu,
        character => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
    );

/** @param {Child} child @returns {(Node | string)[]} */
function nodesOf(child) {
    if (Array.isArray(child)) return child.flatMap(nodesOf);
    return child === false || child === null || child === undefined
        ? []
        : [child instanceof Node ? child : plain(`${child}`)];
}

/**
 * Sets attributes and adds children. An attribute named "on..." is a listener; false and undefined are left
 * out.
 * @template {Element} E
 * @param {E} element
 * @param {Record<string, any>} attributes
 * @param {Child} children
 */
function filled(element, attributes, children) {
    for (const [name, value] of Object.entries(attributes)) {
        if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
        else if (value !== false && value !== undefined)
            element.setAttribute(name, value === true ? "" : value);
    }
    element.append(...nodesOf(children));
    return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Record<string, any>} attributes
 * @param {Child[]} children
 */
export const h = (tag, attributes = {}, ...children) =>
    filled(document.createElement(tag), attributes, children);

/** @param {string} tag @param {Record<string, any>} attributes @param {Child[]} children */
export const svg = (tag, attributes = {}, ...children) =>
    filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @param {string} classes @param {Child[]} children */
export const div = (classes, ...children) => h("div", {class: classes}, children);

/**
 * The address of one of the console's own files.
 * @param {string} name
 */
export const asset = name => new URL(`../${name}`, import.meta.url).href;

/** @param {IconName} name */
export const icon = name =>
    svg("svg", {class: "icon", "aria-hidden": "true"}, svg("use", {href: asset(`lib/icons.svg#${name}`)}));

/** @param {Element} control */
const identity = control => control.getAttribute("aria-label") ?? control.textContent;

/**
 * Replaces the children. The focus moves to the new control of the same name, or else in the same place.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function redraw(parent, ...children) {
    const focused = parent.contains(document.activeElement) ? document.activeElement : null;
    const peers = () =>
        /** @type {HTMLElement[]} */ (focused ? [...parent.querySelectorAll(focused.localName)] : []);
    const place = peers().findIndex(peer => peer === focused);
    parent.replaceChildren(...nodesOf(children));
    if (focused && focused !== parent) {
        const heir = peers().find(peer => identity(peer) === identity(focused)) ?? peers()[place];
        heir?.focus({preventScroll: true});
    }
}

let lastId = 0;
export const uniqueId = () => `id-${++lastId}`;
