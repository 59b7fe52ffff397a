// What the list of flows and a flow's own page both do.
import {api, path, withQuery} from "../core/api.js";
import {badge} from "../ui/controls.js";
import {confirm, confirmDelete, edit} from "../ui/dialogs.js";
import {form, object, text} from "../ui/form.js";

export const FLOWS = "/api/v1/flows";

/** @param {string} id */
export const flowRoute = id => FLOWS + path`/${id}`;

/** @param {Json} flow */
export const flowState = ({enabled}) => (enabled ? badge("Running", "good") : badge("Disabled", "off"));

/**
 * @param {string} word what the API wants: "true", or the flow's id, typed
 * @returns {Promise<string | undefined>}
 */
async function askToConfirm(word) {
    if (word === "true")
        return (await confirm(
            "This flow sends messages out",
            "Once it runs, it publishes or calls other systems.",
            "Run it",
            "primary",
        ))
            ? word
            : undefined;
    const typed = text(`To go on, type its ID: ${word}`, {title: "Flow ID"});
    return edit(
        "This flow switches other flows",
        form(object({typed}, "typed")),
        ({typed}) => {
            if (typed !== word) throw new Error("typed: is not the flow's ID");
            return word;
        },
        {verb: "Run it"},
    );
}

/**
 * Calls again with the user's confirmation if the API asks for one. Gives undefined if the user gives none.
 * @param {(route: string, body?: Json) => Promise<Json>} call
 * @param {string} route
 * @param {Json} [body]
 */
export const confirmed = (call, route, body) =>
    call(route, body).catch(async error => {
        if (error.body?.code !== "confirmation_required") throw error;
        const word = await askToConfirm(error.body.confirm);
        return word && call(withQuery(route, {confirm: word}), body);
    });

/** @param {Json} flow */
export const switchFlow = ({id, enabled}) =>
    confirmed(api.post, `${flowRoute(id)}/${enabled ? "disable" : "enable"}`);

/** @param {string} id @param {() => void} [then] */
export const deleteFlow = (id, then) =>
    confirmDelete(`the flow ${id}`, "Its variables and its log go with it.", () =>
        api.delete(flowRoute(id)).then(then),
    );
