import {tenantFilter} from "../parts/tenants.js";
import {chips, code, heading, link} from "../ui/controls.js";
import {fromPages, list} from "../ui/table.js";

const FLAGS = {durable: "persistent", nl: "no local", rap: "retain as published"};

/** @param {View} view */
export const subscriptions = async view => [
    heading("Subscriptions", "Which client listens to what."),
    await list(view, {
        load: fromPages("subscriptions"),
        filters: {match_topic: "Matches topic", clientid: "Exact client ID", ...(await tenantFilter())},
        empty: ["rss", "No client has subscribed."],
        columns: {
            "Topic filter": ({topic}) => code(topic),
            "Client ID": ({clientid}) =>
                link(clientid, ["clients", clientid], {tenant: view.query.get("tenant")}),
            Options: found =>
                chips(
                    Object.entries(FLAGS)
                        .filter(([name]) => found[name])
                        .map(([, label]) => label),
                ),
            "#QoS": ({qos}) => qos,
        },
    }),
];
