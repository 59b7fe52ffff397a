import {api, path} from "../core/api.js";
import {count} from "../core/format.js";
import {allTenants} from "../parts/tenants.js";
import {command, heading, link, muted, rowCommand} from "../ui/controls.js";
import {confirmDelete, edit} from "../ui/dialogs.js";
import {checkRequired, form, integer, object, text} from "../ui/form.js";
import {fromArray, list} from "../ui/table.js";

const NEW_TENANT = object({name: text(undefined, {example: "acme"})}, "name");
const LIMITS = object({
    max_sessions: integer("More clients are refused. Leave it empty for no limit.", {title: "Most sessions"}),
});

/** @param {string} name */
async function describe(name) {
    const [{session}, clients] = await Promise.all(
        ["config", "client_count"].map(part => api.get(path`mt/ns/${name}/${part}`)),
    );
    return {name, clients: clients.count, limit: Number(session.max_sessions) || undefined};
}

/**
 * Asks only about the tenants that are shown.
 * @param {Json} query
 */
async function load(query) {
    const {data, meta} = await fromArray(allTenants)(query);
    return {data: await Promise.all(data.map(describe)), meta};
}

const create = () =>
    edit(
        "New tenant",
        form(NEW_TENANT),
        given => api.post(path`mt/ns/${checkRequired(NEW_TENANT, given).name}`),
        {verb: "Create"},
    );

/** @param {Json} tenant */
const change = ({name, limit}) =>
    edit(name, form(LIMITS, {max_sessions: limit}), session =>
        api.put(path`mt/ns/${name}/config`, {session: {max_sessions: "infinity", ...session}}),
    );

/** @param {Json} tenant */
const remove = ({name}) =>
    confirmDelete(
        `the tenant ${name}`,
        "Its users, access rules, rules, sessions and retained messages are lost for good.",
        () => api.delete(path`mt/ns/${name}`),
    );

/** @param {string} label @param {string} page @param {string} name */
const linkWithin = (label, page, name) => link(label, [page], {tenant: name === "default" ? "" : name});

/** @param {View} view */
export const tenants = async view => [
    heading(
        "Tenants",
        "Each has topics, users and rules of its own.",
        command("New tenant", create, {icon: "plus-lg", look: "primary"}),
    ),
    await list(view, {
        load,
        empty: ["building", "There are no tenants."],
        columns: {
            Name: ({name}) => name,
            Access: ({name}) => [
                linkWithin("Users", "users", name),
                " · ",
                linkWithin("Rules", "access-rules", name),
            ],
            "#Clients": ({name, clients}) => linkWithin(count(clients), "clients", name),
            "#Most sessions": ({limit}) => (limit ? count(limit) : muted("no limit")),
            "": tenant => [
                rowCommand(`Edit ${tenant.name}`, "pencil", () => change(tenant)),
                tenant.name !== "default" &&
                    rowCommand(`Delete ${tenant.name}`, "trash", () => remove(tenant)),
            ],
        },
    }),
];
