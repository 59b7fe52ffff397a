// The REST client. A path that does not start with "/" lies under /api/v5/.
import {parse, parseOrText} from "./json.js";

export class Refusal extends Error {
    /** @param {number} status 0 if nothing answered @param {Json} body */
    constructor(status, body) {
        super(body?.message ?? body?.error ?? (body || `Weir answered ${status}.`));
        this.status = status;
        this.body = body;
    }
}

/** The key lasts as long as the tab, and travels only in a header. */
export const session = {
    key: () => sessionStorage.getItem("key"),
    mayChange: () => sessionStorage.getItem("role") === "administrator",

    /** @param {string} key */
    async begin(key) {
        if (!/^[ -~]+$/.test(key)) throw new Refusal(401, "An API key has only ASCII characters.");
        await send("GET", "/ping", {key});
        const role = await send("GET", "api_key", {key}).then(
            () => "administrator",
            () => "viewer",
        );
        sessionStorage.setItem("key", key);
        sessionStorage.setItem("role", role);
    },

    end() {
        sessionStorage.clear();
        dispatchEvent(new Event("signout"));
    },
};

/**
 * @param {string} method
 * @param {string} route
 * @param {{body?: Json, key?: string, signal?: AbortSignal}} options
 */
async function send(method, route, {body, key, signal}) {
    const response = await fetch(route.startsWith("/") ? `.${route}` : `api/v5/${route}`, {
        method,
        signal,
        cache: "no-store",
        keepalive: method === "DELETE",
        headers: {Authorization: `Bearer ${key ?? session.key()}`, "Content-Type": "application/json"},
        body: JSON.stringify(body),
    }).catch(() => {
        throw new Refusal(0, "Weir is not answering.");
    });
    if (response.status === 401 && !key && session.key()) session.end();
    if (!response.ok) throw new Refusal(response.status, parseOrText(await response.text()));
    return response;
}

/** @param {string} method @returns {(route: string, body?: Json) => Promise<Json>} */
const caller = method => async (route, body) => {
    const response = await send(method, route, {body});
    const text = await response.text();
    return response.headers.get("Content-Type")?.includes("json") ? parse(text) : text;
};

export const api = {get: caller("GET"), post: caller("POST"), put: caller("PUT"), delete: caller("DELETE")};

/**
 * A template tag that percent-encodes its values.
 * @param {TemplateStringsArray} fixed
 * @param {(string | number)[]} values
 */
export function path(fixed, ...values) {
    if (values.some(value => value === "." || value === ".."))
        throw new Error('A browser cannot put the name "." or ".." in an address. Use the API for this one.');
    return String.raw({raw: fixed}, ...values.map(encodeURIComponent));
}

/**
 * Leaves out what is empty, and repeats a name for an array.
 * @param {string} route
 * @param {Record<string, Json>} query
 */
export function withQuery(route, query) {
    const pairs = Object.entries(query)
        .flatMap(([name, values]) => [values].flat().map(value => [name, value]))
        .filter(([, value]) => value !== undefined && value !== null && value !== "")
        .map(pair => pair.map(encodeURIComponent).join("="));
    return pairs.length ? `${route}?${pairs.join("&")}` : route;
}

/**
 * Every item of a paged list.
 * @param {string} route
 * @param {Record<string, Json>} filters
 */
export async function everything(route, filters = {}) {
    /** @type {Json[]} */
    const items = [];
    for (let page = 1, more = true; more; page++) {
        const {data, meta} = await api.get(withQuery(route, {...filters, page, limit: 1000}));
        items.push(...data);
        more = meta.hasnext;
    }
    return items;
}

/**
 * Reads server-sent events until the signal or the server ends them. EventSource cannot send a header.
 * @param {string} route
 * @param {AbortSignal} signal
 * @param {(texts: string[]) => void} take
 */
export async function listen(route, signal, take) {
    const {body} = await send("GET", route, {signal});
    const reader = /** @type {ReadableStream} */ (body).pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", piece; !(piece = await reader.read()).done;) {
        const events = (rest + piece.value).split("\n\n");
        rest = events.pop() ?? "";
        take(events.filter(event => event.startsWith("data:")).map(event => event.replace(/^data: ?/gm, "")));
    }
}
