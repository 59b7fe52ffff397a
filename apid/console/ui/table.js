import {remember} from "../core/address.js";
import {api, withQuery} from "../core/api.js";
import {div, h} from "../core/dom.js";
import {count} from "../core/format.js";
import {changed, live} from "../core/poll.js";
import {button, nothing, select} from "./controls.js";

const PAGE_SIZE = 25;

/**
 * By heading. One that starts with "#" holds numbers, and "" holds the row's buttons.
 * @typedef {Record<string, (item: Json) => Child>} Columns
 * @typedef {{data: Json[], meta: {count: number}}} Page
 */

/** @param {Columns} columns @param {Json[]} items */
export function table(columns, items) {
    const heads = Object.entries(columns).map(([name, draw]) => ({
        label: name.replace("#", ""),
        class: name ? name.startsWith("#") && "number" : "commands",
        draw,
    }));
    return h(
        "table",
        {},
        h(
            "thead",
            {},
            h(
                "tr",
                {},
                heads.map(head =>
                    h(
                        "th",
                        {class: head.class, scope: "col", "aria-label": !head.label && "Commands"},
                        head.label,
                    ),
                ),
            ),
        ),
        h(
            "tbody",
            {},
            items.map(item =>
                h(
                    "tr",
                    {},
                    heads.map(head =>
                        h("td", {class: head.class, "data-label": head.label}, head.draw(item)),
                    ),
                ),
            ),
        ),
    );
}

/**
 * Loads a list that the API pages and filters.
 * @param {string} route
 * @returns {(query: Json) => Promise<Page>}
 */
export const fromPages = route => query => api.get(withQuery(route, query));

/**
 * Loads a list that comes whole, and searches all its text.
 * @param {() => Promise<Json[]>} load
 * @returns {(query: Json) => Promise<Page>}
 */
export const fromArray =
    load =>
    async ({page, limit, search = ""}) => {
        const fits = (/** @type {Json} */ item) =>
            (typeof item === "object" ? Object.values(item) : [item])
                .join(" ")
                .toLowerCase()
                .includes(search.toLowerCase());
        const items = (await load()).filter(fits);
        return {data: items.slice((page - 1) * limit, page * limit), meta: {count: items.length}};
    };

/** @param {number} page @param {number} total @param {(page: number) => void} turn */
function pager(page, total, turn) {
    const last = Math.min(page * PAGE_SIZE, total);
    const back = button("Previous page", () => turn(page - 1), {icon: "chevron-left", look: "bare"});
    const on = button("Next page", () => turn(page + 1), {icon: "chevron-right", look: "bare"});
    back.disabled = page === 1;
    on.disabled = last === total;
    return div("pager", `${count((page - 1) * PAGE_SIZE + 1)}–${count(last)} of ${count(total)}`, back, on);
}

/** @param {string | [string, string][]} filter @param {string} value @param {(value: string) => void} set */
function filterControl(filter, value, set) {
    let typing = 0;
    /** @type {HTMLInputElement | HTMLSelectElement} */
    const control = Array.isArray(filter)
        ? select(filter, value, {"aria-label": filter[0][1], onchange: () => set(control.value)})
        : h("input", {
              type: "search",
              placeholder: filter,
              "aria-label": filter,
              value,
              oninput: () => {
                  clearTimeout(typing);
                  typing = setTimeout(() => control.isConnected && set(control.value), 200);
              },
          });
    return control;
}

/**
 * A live table with filters and pages.
 * @param {View} view
 * @param {object} options
 * @param {(query: Json) => Promise<Page>} options.load is given `page`, `limit` and the filters
 * @param {Columns} options.columns
 * @param {[IconName, string]} options.empty
 * @param {Record<string, string | [string, string][]>} [options.filters] by name: a text box's label, or choices
 * @param {(filters: Json) => Child} [options.tools] buttons beside them; the object follows the filters
 */
export async function list(view, {load, columns, empty, filters = {search: "Search"}, tools}) {
    const chosen = Object.fromEntries(Object.keys(filters).map(name => [name, view.query.get(name) ?? ""]));
    let page = Math.max(Math.trunc(Number(view.query.get("page"))) || 1, 1);
    const turn = (/** @type {number} */ to) => {
        page = to;
        remember({...chosen, page: page > 1 ? page : ""});
        changed();
    };
    /** @returns {Promise<Page & {page: number, isFiltered: boolean, refusal?: string}>} */
    const loadPage = async () => {
        const state = {page, isFiltered: Object.values(chosen).some(Boolean)};
        const found = await load({...chosen, page, limit: PAGE_SIZE}).catch(error => {
            if (error.status !== 400) throw error;
            return {data: [], meta: {count: 0}, refusal: error.message};
        });
        if (found.data.length || page === 1) return {...found, ...state};
        page = Math.max(Math.min(Math.ceil(found.meta.count / PAGE_SIZE), page - 1), 1);
        return loadPage();
    };
    const rows = await live(view, loadPage, ({data, meta, page, isFiltered, refusal}) => {
        if (!data.length)
            return isFiltered ? nothing("funnel", refusal ?? "Nothing matches.") : nothing(...empty);
        return [table(columns, data), meta.count > PAGE_SIZE && pager(page, meta.count, turn)];
    });
    const controls = Object.entries(filters).map(([name, filter]) =>
        filterControl(filter, chosen[name], value => {
            chosen[name] = value;
            view.query.set(name, value);
            turn(1);
        }),
    );
    return h(
        "section",
        {class: "card list"},
        div("toolbar", controls, tools && div("buttons", tools(chosen))),
        rows,
    );
}
