import {session} from "../core/api.js";
import {div, h, redraw, uniqueId} from "../core/dom.js";
import {button, note, nothing} from "./controls.js";

/**
 * Opens a modal dialog. The promise gives what `close` was called with, or undefined if the user backed out.
 * @param {string} name
 * @param {(close: (result?: Json) => void) => {body: Child, buttons?: Child, submit?: () => void}} make
 * @param {"drawer" | "prompt"} shape
 * @returns {Promise<Json>}
 */
export function dialog(name, make, shape = "drawer") {
    return new Promise(resolve => {
        const id = uniqueId(),
            element = h("dialog", {class: shape, "aria-labelledby": id});
        const close = (/** @type {Json} */ result = undefined) => {
            resolve(result);
            element.close();
            element.remove();
        };
        const {body, buttons, submit} = make(close);
        element.addEventListener("close", () => close());
        element.append(
            h(
                "header",
                {},
                h("h2", {id}, name),
                button("Close", () => close(), {icon: "x-lg", look: "bare"}),
            ),
            div("body stack", body),
            buttons ? h("footer", {}, buttons) : "",
        );
        element.addEventListener("keydown", event => {
            if (event.key === "Enter" && event.target instanceof HTMLInputElement && submit) {
                event.preventDefault();
                submit();
            }
        });
        document.body.append(element);
        element.showModal();
        /** @type {HTMLElement | null} */ (
            element.querySelector(".body :is(input, select, textarea)")
        )?.focus();
    });
}

/** @param {string} name @param {Child[]} body */
export const show = (name, ...body) => dialog(name, () => ({body}));

/**
 * @param {string} question
 * @param {string} consequence
 * @param {string} verb
 * @param {"danger" | "primary"} look
 * @returns {Promise<boolean>}
 */
export const confirm = (question, consequence, verb, look = "danger") =>
    dialog(
        question,
        close => ({
            body: h("p", {}, consequence),
            buttons: [button("Cancel", () => close(false)), button(verb, () => close(true), {look})],
        }),
        "prompt",
    );

/**
 * @param {string} what such as "the rule hot"
 * @param {string} consequence
 * @param {() => Promise<unknown>} remove
 */
export async function confirmDelete(what, consequence, remove) {
    if (await confirm(`Delete ${what}?`, consequence, "Delete")) await remove();
}

/**
 * A dialog around a form. It stays open, with the reason shown, until `save` succeeds, and gives what that
 * gave.
 * @param {string} name
 * @param {{element: Child, read: () => Json, blame: (message: string) => void}} form
 * @param {(value: Json) => Json} save
 * @param {{verb?: string, test?: (value: Json) => Promise<unknown>, more?: (close: (result?: Json) => void) => Child}} options
 */
export const edit = (name, form, save, {verb = "Save", test, more} = {}) =>
    dialog(name, close => {
        const outcome = div("outcome");
        /** @param {(value: Json) => Promise<void>} step */
        const attempt = step => async () => {
            redraw(outcome);
            form.blame("");
            try {
                await step(form.read());
            } catch (error) {
                const {message} = /** @type {Error} */ (error);
                redraw(outcome, note("bad", message));
                form.blame(message);
            }
        };
        const saver = button(
            verb,
            attempt(async value => close((await save(value)) ?? true)),
            {look: "primary"},
        );
        const tester =
            test &&
            button(
                "Test connection",
                attempt(async value => {
                    await test(value);
                    redraw(outcome, note("good", "The connection works."));
                }),
                {icon: "plug"},
            );
        if (!session.mayChange())
            return {body: h("fieldset", {disabled: true, class: "stack"}, form.element)};
        return {
            body: form.element,
            buttons: [outcome, div("buttons", tester, more?.(close)), button("Cancel", () => close()), saver],
            submit: () => saver.click(),
        };
    });

/**
 * Has the user pick one of several, and gives its `value`.
 * @param {string} name
 * @param {{label: string, about?: string, group?: string, value: Json}[]} choices
 */
export const pick = (name, choices) =>
    dialog(name, close => {
        const found = div("stack");
        const search = h("input", {
            type: "search",
            placeholder: "Search",
            "aria-label": "Search",
            oninput: draw,
        });
        function draw() {
            const wanted = search.value.trim().toLowerCase();
            const fitting = choices.filter(({label, about}) =>
                `${label} ${about ?? ""}`.toLowerCase().includes(wanted),
            );
            redraw(
                found,
                [...new Set(fitting.map(({group}) => group))].map(group => [
                    group && h("h3", {}, group),
                    div(
                        "choices",
                        fitting
                            .filter(choice => choice.group === group)
                            .map(({label, about, value}) =>
                                h(
                                    "button",
                                    {type: "button", onclick: () => close(value)},
                                    h("strong", {}, label),
                                    h("small", {}, about),
                                ),
                            ),
                    ),
                ]),
                !fitting.length && nothing("funnel", "Nothing matches."),
            );
        }
        draw();
        return {
            body: [choices.length > 6 && search, found],
            submit: () => found.querySelector("button")?.click(),
        };
    });

/**
 * For a secret that Weir gives out once.
 * @param {string} name
 * @param {string} secret
 */
export function showSecret(name, secret) {
    const box = h("input", {
        readonly: true,
        value: secret,
        class: "mono",
        "aria-label": name,
        onfocus: () => box.select(),
    });
    return dialog(
        name,
        close => ({
            body: [note("warn", "Copy it now. Weir will not show it again."), box],
            buttons: button("Done", () => close(), {look: "primary"}),
        }),
        "prompt",
    );
}
