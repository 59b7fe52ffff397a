import {api, withQuery} from "../core/api.js";
import {without} from "../core/json.js";
import {tenantFilter} from "../parts/tenants.js";
import {badge, chips, code, command, heading, rowCommand} from "../ui/controls.js";
import {confirm, confirmDelete, edit} from "../ui/dialogs.js";
import {form, object, text} from "../ui/form.js";
import {fromArray, list} from "../ui/table.js";

const ACCESS_RULE = object(
    {
        permission: text(undefined, {enum: ["allow", "deny"]}),
        action: text(undefined, {enum: ["all", "publish", "subscribe"]}),
        topic_pattern: text("It may hold ${username} and ${clientid}.", {
            title: "Topic filter",
            example: "plant/${username}/#",
        }),
        username: text("Only for this user."),
        client_pattern: text("Only for client IDs like this; * stands for any text.", {title: "Client ID"}),
    },
    "permission",
    "action",
    "topic_pattern",
    "client_pattern",
);

/** @param {Json} rule */
function subjects({username, anonymous, client_pattern}) {
    const limits = [
        username && `user ${username}`,
        anonymous && "anonymous",
        client_pattern !== "*" && `client ${client_pattern}`,
    ];
    return limits.some(Boolean) ? chips(limits.filter(Boolean)) : "Everyone";
}

/** @param {Json} rule */
const deeds = ({action, qos, retain}) => [
    action === "all" ? "publish and subscribe" : action,
    qos && ` at QoS ${[qos].flat().join(", ")}`,
    typeof retain === "boolean" && (retain ? ", retained" : ", not retained"),
];

/** @param {View} view */
export async function accessRules(view) {
    const route = (part = "") => withQuery(`/api/v1/auth/acls${part}`, {tenant: view.query.get("tenant")});
    const load = async () =>
        (await api.get(route())).map((/** @type {Json} */ rule, /** @type {number} */ index) => ({
            ...rule,
            index,
        }));

    async function append() {
        if (
            (await load()).length ||
            (await confirm(
                "Add the first access rule?",
                "From then on, whatever no rule allows is refused, also for clients that are connected now.",
                "Go on",
                "primary",
            ))
        )
            await edit(
                "New access rule",
                form(ACCESS_RULE, {permission: "allow", action: "all", client_pattern: "*"}),
                rule =>
                    api.post(route(), {...without(rule, "permission"), allow: rule.permission === "allow"}),
                {verb: "Add"},
            );
    }

    /**
     * The API deletes by position, so the rule there is compared first.
     * @param {Json} rule
     */
    async function remove(rule) {
        if (JSON.stringify((await load())[rule.index]) !== JSON.stringify(rule))
            throw new Error("The access rules have changed meanwhile. Nothing was deleted.");
        await api.delete(route(`/${rule.index}`));
    }

    return [
        heading(
            "Access rules",
            "The first rule that matches decides. What none matches is refused.",
            command("New access rule", append, {icon: "plus-lg", look: "primary"}),
        ),
        await list(view, {
            load: fromArray(load),
            filters: {search: "Search", ...(await tenantFilter())},
            empty: [
                "shield-check",
                "There are no access rules, so every client may publish and subscribe anywhere.",
            ],
            columns: {
                Order: ({index}) => index + 1,
                Permission: ({allow}) => (allow ? badge("Allow", "good") : badge("Deny", "bad")),
                Who: subjects,
                To: deeds,
                "Topic filter": rule => code(rule.topic_pattern),
                "": rule =>
                    rowCommand(`Delete rule ${rule.index + 1}`, "trash", () =>
                        confirmDelete(
                            `access rule ${rule.index + 1}`,
                            "It takes effect at once. With no rule left, everything is allowed.",
                            () => remove(rule),
                        ),
                    ),
            },
        }),
    ];
}
