import {api, path} from "../core/api.js";
import {time, title} from "../core/format.js";
import {badge, command, heading, muted, rowCommand, twoLines} from "../ui/controls.js";
import {confirmDelete, edit, showSecret} from "../ui/dialogs.js";
import {flag, form, object, text} from "../ui/form.js";
import {fromArray, list} from "../ui/table.js";

const SETTINGS = {
    role: text("A viewer may read, a publisher may publish, and an administrator may do everything.", {
        enum: ["viewer", "publisher", "administrator"],
    }),
    expired_at: text("Such as 2030-01-31T12:00:00Z.", {title: "Expires", default: "infinity"}),
    desc: text(undefined, {title: "Description"}),
    enable: flag(undefined, {title: "Enabled", default: true}),
};

async function create() {
    const made = await edit(
        "New API key",
        form(object({name: text(), ...SETTINGS}, "name", "role"), {role: "viewer"}),
        key => api.post("api_key", {role: "viewer", ...key}),
        {verb: "Create"},
    );
    if (made) await showSecret(`API key ${made.name}`, `${made.api_key}:${made.api_secret}`);
}

/** @param {Json} key */
const change = ({name, role, expired_at, desc, enable}) =>
    edit(name, form(object(SETTINGS, "role"), {role, expired_at, desc, enable}), changes =>
        api.put(path`api_key/${name}`, {expired_at: "infinity", desc: "", ...changes}),
    );

/** @param {View} view */
export const keys = async view => [
    heading(
        "API keys",
        "For scripts and for this console. The first key always works, and is not listed.",
        command("New key", create, {icon: "plus-lg", look: "primary"}),
    ),
    await list(view, {
        load: fromArray(() => api.get("api_key")),
        empty: ["key", "There are no further keys."],
        columns: {
            Name: key => twoLines(key.name, key.desc),
            State: key =>
                key.expired
                    ? badge("Expired", "bad")
                    : key.enable
                      ? badge("Active", "good")
                      : badge("Disabled", "off"),
            Role: key => title(key.role),
            Expires: key => (key.expired_at === "infinity" ? muted("never") : time(key.expired_at)),
            Created: key => time(key.created_at),
            "": key => [
                rowCommand(`Edit ${key.name}`, "pencil", () => change(key)),
                rowCommand(`Delete ${key.name}`, "trash", () =>
                    confirmDelete(`the key ${key.name}`, "Whatever uses it is locked out.", () =>
                        api.delete(path`api_key/${key.name}`),
                    ),
                ),
            ],
        },
    }),
];
