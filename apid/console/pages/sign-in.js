import {session} from "../core/api.js";
import {asset, div, h, redraw} from "../core/dom.js";
import {code, note} from "../ui/controls.js";

/** @type {Record<number, string>} */
const REASONS = {
    401: "Weir does not know that key.",
    403: "That key may only publish. Use an administrator's or a viewer's.",
};

/** @param {() => void} then */
export function signIn(then) {
    const key = h("input", {id: "key", type: "password", required: true, autocomplete: "current-password"});
    const outcome = div("outcome");
    const onsubmit = (/** @type {Event} */ event) => {
        event.preventDefault();
        session
            .begin(key.value.trim())
            .then(then, error => redraw(outcome, note("bad", REASONS[error.status] ?? error.message)));
    };
    return h(
        "main",
        {class: "sign-in"},
        h(
            "form",
            {class: "card stack", onsubmit},
            h("img", {src: asset("logo.svg"), alt: ""}),
            h("h1", {}, "Sign in to Weir"),
            div(
                "field",
                h("label", {for: "key"}, "API key"),
                key,
                h(
                    "small",
                    {},
                    "The first key is in ",
                    code("api.key"),
                    " in Weir's data directory, or in ",
                    code("WEIR_API_KEY"),
                    ".",
                ),
            ),
            outcome,
            h("button", {class: "primary"}, "Sign in"),
        ),
    );
}
