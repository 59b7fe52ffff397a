// The flows, and the connections and webhook endpoints that their blocks name.
import {go} from "../core/address.js";
import {api, path} from "../core/api.js";
import {count, time, title} from "../core/format.js";
import {live} from "../core/poll.js";
import {FLOWS, deleteFlow, flowState, switchFlow} from "../parts/flows.js";
import {
    badge,
    chips,
    code,
    command,
    heading,
    link,
    nothing,
    opener,
    rowCommand,
    tabs,
    twoLines,
} from "../ui/controls.js";
import {confirmDelete, edit, pick, show, showSecret} from "../ui/dialogs.js";
import {form, text} from "../ui/form.js";
import {fromArray, list, table} from "../ui/table.js";

const CONNECTIONS = "/api/v1/connections",
    ENDPOINTS = "/api/v1/webhook-endpoints";

/** @param {View} view */
const flowList = view =>
    list(view, {
        load: fromArray(() => api.get(FLOWS)),
        tools: () => command("New flow", () => go("flows", "", "edit"), {icon: "plus-lg", look: "primary"}),
        empty: ["diagram-3", "There are no flows yet."],
        columns: {
            Flow: flow => twoLines(link(flow.id, ["flows", flow.id]), flow.description ?? flow.name),
            State: flowState,
            Topics: ({nodes}) =>
                chips(
                    nodes
                        .filter((/** @type {Json} */ {type}) => type === "mqtt_in")
                        .map((/** @type {Json} */ {config}) => config.topic),
                ),
            "#Blocks": ({nodes}) => count(nodes.length),
            "#Version": flow => flow.version,
            Deployed: flow => time(flow.last_modified_at),
            "": flow => [
                rowCommand(
                    `${flow.enabled ? "Disable" : "Enable"} ${flow.id}`,
                    flow.enabled ? "pause-fill" : "play-fill",
                    () => switchFlow(flow),
                ),
                rowCommand(`Delete ${flow.id}`, "trash", () => deleteFlow(flow.id)),
            ],
        },
    });

/**
 * Makes a connection or an endpoint, or changes one that has an `id`.
 * @param {string} route
 * @param {Json} given
 */
async function editPeer(route, given) {
    const {connections, endpoint} = await api.get("/api/v1/connection-types");
    const own = connections.find((/** @type {Json} */ {type}) => type === given.type)?.config ?? endpoint;
    if (given.id) return edit(given.id, form(own, given), body => api.put(route + path`/${given.id}`, body));
    const schema = {
        ...own,
        properties: {id: text("Names it in blocks."), ...own.properties},
        required: ["id", ...(own.required ?? [])],
    };
    const made = await edit(
        given.type ? `New ${title(given.type)} connection` : "New webhook endpoint",
        form(schema, given),
        body => api.post(route, body),
        {verb: "Create"},
    );
    if (made?.secret) await showSecret(`Signing secret of ${made.id}`, made.secret);
}

async function createConnection() {
    const {connections} = await api.get("/api/v1/connection-types");
    const type = await pick(
        "New connection",
        connections.map((/** @type {Json} */ {type}) => ({label: title(type), value: type})),
    );
    if (type) await editPeer(CONNECTIONS, {type});
}

/**
 * @param {View} view
 * @param {string} route
 * @param {string} noun
 * @param {() => unknown} create
 * @param {import("../ui/table.js").Columns} columns
 */
const peerList = (view, route, noun, create, columns) =>
    list(view, {
        load: fromArray(() => api.get(route)),
        tools: () => command(`New ${noun}`, create, {icon: "plus-lg", look: "primary"}),
        empty: ["plug", `There are no ${noun}s yet.`],
        columns: {
            ID: peer => opener(peer.id, () => editPeer(route, peer)),
            URL: peer => code(peer.url),
            ...columns,
            "": peer => [
                rowCommand(`Edit ${peer.id}`, "pencil", () => editPeer(route, peer)),
                rowCommand(`Delete ${peer.id}`, "trash", () =>
                    confirmDelete(`the ${noun} ${peer.id}`, "This is refused while a flow names it.", () =>
                        api.delete(route + path`/${peer.id}`),
                    ),
                ),
            ],
        },
    });

/** @param {View} view @param {string} endpoint */
async function showDeliveries(view, endpoint) {
    const route = ENDPOINTS + path`/${endpoint}/deliveries`,
        open = new AbortController();
    const rows = await live(
        {...view, signal: open.signal},
        () => api.get(route),
        ({data}) =>
            data.length
                ? table(
                      {
                          Made: delivery => twoLines(time(delivery.created_at), delivery.flow),
                          State: ({status, last_error}) =>
                              twoLines(
                                  badge(
                                      title(status),
                                      status === "delivered" ? "good" : status === "failed" ? "bad" : "warn",
                                  ),
                                  last_error,
                              ),
                          "#Tries": ({attempts}) => attempts,
                          "": ({id, status}) =>
                              status !== "pending" &&
                              rowCommand(`Send ${id} again`, "arrow-counterclockwise", () =>
                                  api.post(route + path`/${id}/retry`),
                              ),
                      },
                      data,
                  )
                : nothing("send", "Nothing has been sent to it."),
    );
    await show(`Latest deliveries to ${endpoint}`, rows);
    open.abort();
}

/** @param {View} view */
export const flows = async view => [
    heading("Flows", "Blocks, wired together, that act on messages."),
    await tabs(view, {
        Flows: flowList,
        Connections: tab =>
            peerList(tab, CONNECTIONS, "connection", createConnection, {Type: ({type}) => title(type)}),
        "Webhook endpoints": tab =>
            peerList(tab, ENDPOINTS, "endpoint", () => editPeer(ENDPOINTS, {}), {
                State: ({active}) => (active ? badge("Active", "good") : badge("Paused", "off")),
                Deliveries: ({id}) => opener("Show", () => showDeliveries(tab, id)),
            }),
    }),
];
