import {go} from "../core/address.js";
import {api, path, withQuery} from "../core/api.js";
import {div} from "../core/dom.js";
import {count, span, time} from "../core/format.js";
import {live} from "../core/poll.js";
import {tenantFilter} from "../parts/tenants.js";
import {
    backLink,
    badge,
    card,
    code,
    command,
    facts,
    heading,
    link,
    muted,
    nothing,
    rowCommand,
    tile,
} from "../ui/controls.js";
import {confirm, edit} from "../ui/dialogs.js";
import {form, integer, object, text} from "../ui/form.js";
import {fromPages, list, table} from "../ui/table.js";

/** @type {Record<number, string>} */
const VERSIONS = {3: "MQTT 3.1", 4: "MQTT 3.1.1", 5: "MQTT 5"};

const SUBSCRIPTION = object(
    {
        topic: text(undefined, {title: "Topic filter", example: "commands/#"}),
        qos: integer(undefined, {enum: [0, 1, 2], default: 0}),
    },
    "topic",
);

/** @param {Json} client */
const state = ({connected}) => (connected ? badge("Connected", "good") : badge("Away", "off"));

/** @param {Json} client */
const peer = ({ip_address, port}) =>
    ip_address && `${ip_address.includes(":") ? `[${ip_address}]` : ip_address}:${port}`;

/** @param {string} id @param {string | null} tenant */
async function kick(id, tenant) {
    const agreed = await confirm(
        `Kick ${id}?`,
        "It is disconnected, and its session ends with all that is queued for it.",
        "Kick",
    );
    if (agreed) await api.post(withQuery("clients/kickout/bulk", {tenant}), [id]);
    return agreed;
}

/** @param {View} view */
export async function clients(view) {
    const tenant = () => view.query.get("tenant");
    return [
        heading("Clients", "Those that are connected, and those whose sessions wait for them."),
        await list(view, {
            load: fromPages("clients"),
            filters: {
                like_clientid: "Client ID",
                like_username: "Username",
                conn_state: [
                    ["", "Any state"],
                    ["connected", "Connected"],
                    ["disconnected", "Away"],
                ],
                ...(await tenantFilter()),
            },
            empty: ["cpu", "No client is connected."],
            columns: {
                "Client ID": ({clientid}) => link(clientid, ["clients", clientid], {tenant: tenant()}),
                State: state,
                Username: ({username}) => username ?? muted("anonymous"),
                Address: peer,
                "#Subscriptions": client => count(client.subscriptions_cnt),
                "#Queued": client => count(client.mqueue_len),
                "Connected at": client => time(client.connected_at),
                "": ({clientid}) => rowCommand(`Kick ${clientid}`, "x-lg", () => kick(clientid, tenant())),
            },
        }),
    ];
}

/** @param {View} view */
export async function client(view) {
    const tenant = view.query.get("tenant");
    const route = (part = "") => withQuery(path`clients/${view.id}` + part, {tenant});
    const subscribe = () =>
        edit("Subscribe this client", form(SUBSCRIPTION), body => api.post(route("/subscribe"), body), {
            verb: "Subscribe",
        });
    const load = () => Promise.all([api.get(route()), api.get(route("/subscriptions"))]);
    return [
        heading(
            view.id,
            backLink("Clients", ["clients"], {tenant}),
            command("Kick", async () => (await kick(view.id, tenant)) && go("clients"), {icon: "x-lg"}),
        ),
        await live(view, load, ([found, subscribed]) => [
            div(
                "tiles",
                tile("Published", count(found.recv_msg)),
                tile("Sent to it", count(found.send_msg)),
                tile("Queued", count(found.mqueue_len), `${count(found.inflight_cnt)} in flight`),
                tile("Dropped", count(found.mqueue_dropped), "", found.mqueue_dropped > 0),
            ),
            div(
                "halves",
                card(
                    "Connection",
                    facts({
                        State: state(found),
                        Username: found.username,
                        Address: peer(found),
                        Listener: found.listener,
                        Protocol: VERSIONS[found.proto_ver],
                        "Keep-alive": found.keepalive ? span(found.keepalive * 1000) : "none",
                        "Connected at": time(found.connected_at),
                        "Session began": time(found.created_at),
                        "Clean start": found.clean_start ? "yes" : "no",
                    }),
                ),
                card(
                    ["Subscriptions", command("Subscribe", subscribe, {icon: "plus-lg"})],
                    subscribed.length
                        ? table(
                              {
                                  "Topic filter": ({topic}) => code(topic),
                                  "#QoS": ({qos}) => qos,
                                  "": ({topic}) =>
                                      rowCommand(`Unsubscribe from ${topic}`, "x-lg", () =>
                                          api.post(route("/unsubscribe"), {topic}),
                                      ),
                              },
                              subscribed,
                          )
                        : nothing("rss", "It subscribes to nothing."),
                ),
            ),
        ]),
    ];
}
