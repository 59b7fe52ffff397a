import {address} from "../core/address.js";
import {session} from "../core/api.js";
import {div, h, icon, redraw, uniqueId} from "../core/dom.js";
import {changed} from "../core/poll.js";

export const toasts = h("div", {class: "toasts", role: "status", popover: "manual"});

/** @param {string} text @param {"good" | "warn" | "bad"} tone */
export function toast(text, tone = "good") {
    const note = div(
        `toast ${tone}`,
        icon(tone === "good" ? "check-circle-fill" : "exclamation-triangle-fill"),
        text,
    );
    toasts.append(note);
    for (const visible of [false, true])
        // which lifts it above any dialog
        /** @type {any} */ (toasts).togglePopover(visible);
    setTimeout(() => note.remove(), tone === "good" ? 4000 : 10_000);
}

/**
 * A button that is busy while `act` runs, and reports its failure.
 * @param {string} label
 * @param {() => unknown} act
 * @param {{icon?: IconName, look?: "primary" | "danger" | "bare"}} options a bare one shows only its icon
 */
export function button(label, act, {icon: name, look} = {}) {
    const isBare = look === "bare";
    const element = h(
        "button",
        {type: "button", class: look, "aria-label": isBare && label, title: isBare && label},
        name && icon(name),
        !isBare && label,
    );
    element.addEventListener("click", async () => {
        if (element.hasAttribute("aria-busy")) return;
        element.setAttribute("aria-busy", "true");
        try {
            await act();
        } catch (error) {
            toast(/** @type {Error} */ (error).message, "bad");
        }
        element.removeAttribute("aria-busy");
    });
    return element;
}

/**
 * A button that changes something: a viewer does not see it, and the page refreshes after it.
 * @type {(...given: Parameters<typeof button>) => Child}
 */
export const command = (label, act, options) =>
    session.mayChange() &&
    button(
        label,
        async () => {
            try {
                await act();
            } finally {
                changed();
            }
        },
        options,
    );

/** @param {string} label @param {IconName} name @param {() => unknown} act */
export const rowCommand = (label, name, act) => command(label, act, {icon: name, look: "bare"});

/** @param {Child} text @param {string[]} segments @param {Record<string, Json>} [query] */
export const link = (text, segments, query) => h("a", {href: address(segments, query)}, text);

/** @type {typeof link} */
export const backLink = (text, segments, query) => link([icon("chevron-left"), text], segments, query);

/**
 * Looks like a link, and opens a dialog.
 * @param {string} text
 * @param {() => unknown} act
 */
export function opener(text, act) {
    const element = button(text, act);
    element.className = "link";
    return element;
}

/** @param {Child} text */
export const code = text => h("code", {}, text);

/** @param {Child} text */
export const muted = text => h("span", {class: "muted"}, text);

/**
 * A name, with a line of explanation under it.
 * @param {Child} first
 * @param {string | undefined} second
 */
export const twoLines = (first, second) =>
    div("two-lines", first, second && h("small", {title: second}, second));

/** @param {string} text @param {"good" | "warn" | "bad" | "off"} tone */
export const badge = (text, tone) => h("span", {class: `badge ${tone}`}, text);

/** @param {Child[]} items */
export const chips = items =>
    div(
        "chips",
        items.map(item => h("span", {class: "chip"}, item)),
    );

/** @param {"good" | "warn" | "bad"} tone @param {Child[]} text */
export const note = (tone, ...text) =>
    h(
        "div",
        {class: `note ${tone}`, role: tone === "bad" && "alert"},
        icon(tone === "good" ? "check-circle-fill" : "exclamation-triangle-fill"),
        h("div", {}, text),
    );

/**
 * @param {string} name
 * @param {Child} about a line under it, or the link back to a list
 * @param {Child[]} buttons
 */
export function heading(name, about, ...buttons) {
    return h(
        "header",
        {class: "heading"},
        h("div", {}, h("h1", {tabindex: -1}, name), h("p", {}, about)),
        div("buttons", buttons),
    );
}

/**
 * @param {string | [string, ...Child[]] | null} head a title, and perhaps buttons
 * @param {Child[]} content
 */
export function card(head, ...content) {
    const [name, ...buttons] = Array.isArray(head) ? head : [head];
    return h(
        "section",
        {class: "card"},
        name && h("header", {}, h("h2", {}, name), div("buttons", buttons)),
        content,
    );
}

/** @param {string} label @param {Child} figure @param {Child} [detail] @param {boolean} [isBad] */
export const tile = (label, figure, detail, isBad) =>
    div(isBad ? "tile bad" : "tile", h("span", {}, label), h("strong", {}, figure), h("small", {}, detail));

/**
 * Leaves out those without a value.
 * @param {Record<string, Child>} values by label
 */
export const facts = values =>
    h(
        "dl",
        {},
        Object.entries(values)
            .filter(([, value]) => value || value === 0)
            .map(([label, value]) => [h("dt", {}, label), h("dd", {}, value)]),
    );

/** @param {string} text */
export const listing = text => h("pre", {tabindex: 0}, text);

/** @param {IconName} name @param {string} text */
export const nothing = (name, text) => div("nothing", icon(name), h("p", {}, text));

/**
 * @param {(string | [string, string])[]} options each a value, or a value and its label
 * @param {string} value
 * @param {Record<string, any>} attributes
 */
export function select(options, value, attributes = {}) {
    return h(
        "select",
        attributes,
        options
            .map(option => (Array.isArray(option) ? option : [option, option]))
            .map(([own, label]) => h("option", {value: own, selected: own === value}, label)),
    );
}

/**
 * Only the chosen panel is made and kept. The arrow keys move between the tabs.
 * @param {View} view
 * @param {Record<string, (view: View) => Child | Promise<Child>>} panels by label; each gets a view that ends with it
 */
export async function tabs(view, panels) {
    const panel = h("div", {role: "tabpanel", class: "stack", id: uniqueId()});
    let showing = new AbortController();
    view.signal.addEventListener("abort", () => showing.abort());
    /** @param {HTMLElement} chosen */
    const choose = async chosen => {
        showing.abort();
        const {signal} = (showing = new AbortController());
        for (const tab of buttons) {
            tab.setAttribute("aria-selected", `${tab === chosen}`);
            tab.tabIndex = tab === chosen ? 0 : -1;
        }
        const content = await Promise.resolve(panels[chosen.textContent ?? ""]({...view, signal})).catch(
            error => note("bad", error.message),
        );
        if (!signal.aborted) redraw(panel, content);
    };
    /** @type {HTMLElement[]} */
    const buttons = Object.keys(panels).map((label, index) =>
        h(
            "button",
            {
                type: "button",
                role: "tab",
                "aria-controls": panel.id,
                onclick: () => choose(buttons[index]),
                onkeydown: (/** @type {KeyboardEvent} */ {key}) => {
                    const next = buttons[index + ({ArrowLeft: -1, ArrowRight: 1}[key] ?? NaN)];
                    next?.focus();
                    next?.click();
                },
            },
            label,
        ),
    );
    await choose(buttons[0]);
    return div("stack", h("div", {role: "tablist"}, buttons), panel);
}
