import {api, path, withQuery} from "../core/api.js";
import {without} from "../core/json.js";
import {tenantFilter} from "../parts/tenants.js";
import {badge, command, heading, muted, rowCommand} from "../ui/controls.js";
import {confirmDelete, edit, showSecret} from "../ui/dialogs.js";
import {flag, form, integer, object, text} from "../ui/form.js";
import {fromPages, list} from "../ui/table.js";

const USERS = "authentication/password_based:built_in_database/users";

const RIGHTS = {
    is_superuser: flag("Access rules do not apply to it.", {title: "Superuser"}),
    quotas: object({
        max_connections: integer("More clients are refused."),
        max_publish_rate: integer("Messages a second, over all its clients."),
        max_publish_burst: integer("Messages at once."),
    }),
};

const NEW_USER = object(
    {
        user_id: text(undefined, {title: "Username"}),
        password: text("Leave it empty to have Weir make a strong one.", {format: "password"}),
        ...RIGHTS,
    },
    "user_id",
);

const CHANGED_USER = object({
    password: text("Leave it empty to keep the old one.", {format: "password", title: "New password"}),
    generate_password: flag("A new password disconnects the clients that use the old one.", {
        title: "Have Weir make a new password",
    }),
    ...RIGHTS,
});

/** @param {Json} saved */
const reveal = saved => saved?.password && showSecret(`Password of ${saved.user_id}`, saved.password);

/** @param {View} view */
export async function users(view) {
    const route = (part = "") => withQuery(USERS + part, {tenant: view.query.get("tenant")});
    const create = async () =>
        reveal(await edit("New user", form(NEW_USER), user => api.post(route(), user), {verb: "Create"}));
    const change = async (/** @type {Json} */ user) =>
        reveal(
            await edit(user.user_id, form(CHANGED_USER, without(user, "user_id")), changes =>
                api.put(route(path`/${user.user_id}`), {quotas: {}, ...changes}),
            ),
        );
    return [
        heading(
            "Users",
            "The names and passwords with which MQTT clients connect.",
            command("New user", create, {icon: "plus-lg", look: "primary"}),
        ),
        await list(view, {
            load: fromPages(USERS),
            filters: {like_user_id: "Username", ...(await tenantFilter())},
            empty: ["people", "There are no users yet."],
            columns: {
                Username: user => user.user_id,
                Rights: user =>
                    user.is_superuser ? badge("Superuser", "warn") : muted("By the access rules"),
                "": user => [
                    rowCommand(`Edit ${user.user_id}`, "pencil", () => change(user)),
                    rowCommand(`Delete ${user.user_id}`, "trash", () =>
                        confirmDelete(
                            `the user ${user.user_id}`,
                            "Its clients are disconnected and their sessions end.",
                            () => api.delete(route(path`/${user.user_id}`)),
                        ),
                    ),
                ],
            },
        }),
    ];
}
