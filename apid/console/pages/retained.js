import {api, path, withQuery} from "../core/api.js";
import {bytes, time} from "../core/format.js";
import {tenantFilter} from "../parts/tenants.js";
import {command, facts, heading, listing, opener, rowCommand, toast} from "../ui/controls.js";
import {confirmDelete, edit, show} from "../ui/dialogs.js";
import {flag, form, integer, object, text} from "../ui/form.js";
import {fromPages, list} from "../ui/table.js";

const MOST_SHOWN = 64 * 1024;

const MESSAGE = object(
    {
        topic: text(),
        payload: text(),
        qos: integer(undefined, {enum: [0, 1, 2], default: 0}),
        retain: flag("Keep it for those that subscribe later."),
    },
    "topic",
);

/**
 * As text if it is UTF-8, and else in hex.
 * @param {Uint8Array} payload
 */
function readable(payload) {
    const head = payload.subarray(0, MOST_SHOWN),
        isCut = head.length < payload.length,
        rest = isCut ? " …" : "";
    try {
        return new TextDecoder("utf-8", {fatal: true}).decode(head, {stream: isCut}) + rest;
    } catch {
        return [...head].map(byte => byte.toString(16).padStart(2, "0")).join(" ") + rest;
    }
}

/** @param {string} route */
async function showMessage(route) {
    const message = await api.get(route),
        payload = Uint8Array.from(atob(message.payload), char => char.charCodeAt(0));
    await show(
        "Retained message",
        facts({
            Topic: message.topic,
            QoS: message.qos,
            From: message.from_clientid,
            Published: time(message.publish_at),
            Size: bytes(payload.length),
        }),
        listing(readable(payload)),
    );
}

/** @param {View} view */
export async function retained(view) {
    const inTenant = (/** @type {string} */ route) => withQuery(route, {tenant: view.query.get("tenant")});
    const routeOf = (/** @type {string} */ topic) => inTenant(path`mqtt/retainer/message/${topic}`);
    const publish = () =>
        edit(
            "Publish a message",
            form(MESSAGE, {retain: true}),
            async message => {
                await api.post(inTenant("publish"), {payload: "", ...message});
                toast("Published.");
            },
            {verb: "Publish"},
        );
    return [
        heading(
            "Retained messages",
            "The last message of each topic, kept for new subscribers.",
            command("Publish", publish, {icon: "send", look: "primary"}),
        ),
        await list(view, {
            load: fromPages("mqtt/retainer/messages"),
            filters: {topic: "Topic filter, such as plant/#", ...(await tenantFilter())},
            empty: ["bookmark", "No message is retained."],
            columns: {
                Topic: ({topic}) => opener(topic, () => showMessage(routeOf(topic))),
                From: message => message.from_clientid,
                Published: message => time(message.publish_at),
                "#QoS": ({qos}) => qos,
                "": ({topic}) =>
                    rowCommand(`Delete ${topic}`, "trash", () =>
                        confirmDelete(
                            `the message on ${topic}`,
                            "New subscribers will no longer get it.",
                            () => api.delete(routeOf(topic)),
                        ),
                    ),
            },
        }),
    ];
}
