// The frame around the pages, and which page each address shows.
import {address} from "./core/address.js";
import {session} from "./core/api.js";
import {asset, div, h, icon, redraw} from "./core/dom.js";
import {staleNotice} from "./core/poll.js";
import {accessRules} from "./pages/access-rules.js";
import {client, clients} from "./pages/clients.js";
import {deadLetters} from "./pages/dead-letters.js";
import {flow} from "./pages/flow.js";
import {flows} from "./pages/flows.js";
import {keys} from "./pages/keys.js";
import {overview} from "./pages/overview.js";
import {retained} from "./pages/retained.js";
import {rule} from "./pages/rule.js";
import {ruleEditor} from "./pages/rule-editor.js";
import {rules} from "./pages/rules.js";
import {schemas} from "./pages/schemas.js";
import {signIn} from "./pages/sign-in.js";
import {streams} from "./pages/streams.js";
import {subscriptions} from "./pages/subscriptions.js";
import {action, source} from "./pages/target.js";
import {actions, connectors, sources} from "./pages/targets.js";
import {tenants} from "./pages/tenants.js";
import {users} from "./pages/users.js";
import {button, heading, link, note, toasts} from "./ui/controls.js";
import {confirm} from "./ui/dialogs.js";

/**
 * @typedef {(view: View) => Child | Promise<Child>} Page
 * @typedef {{label: string, icon: IconName, group?: string, list: Page, item?: Page, editor?: Page}} Section
 */

/**
 * #/NAME shows the list and #/NAME/ID an item; #/NAME/ID/edit and #/NAME//edit change one and make one.
 * @type {Map<string, Section>}
 */
const SECTIONS = new Map(
    Object.entries({
        overview: {label: "Overview", icon: "speedometer2", list: overview},
        clients: {group: "Broker", label: "Clients", icon: "cpu", list: clients, item: client},
        subscriptions: {label: "Subscriptions", icon: "rss", list: subscriptions},
        retained: {label: "Retained", icon: "bookmark", list: retained},
        rules: {
            group: "Processing",
            label: "Rules",
            icon: "funnel",
            list: rules,
            item: rule,
            editor: ruleEditor,
        },
        flows: {label: "Flows", icon: "diagram-3", list: flows, item: flow, editor: flow},
        streams: {label: "Streams", icon: "water", list: streams},
        schemas: {label: "Schemas", icon: "braces", list: schemas},
        connectors: {group: "Delivery", label: "Connectors", icon: "plug", list: connectors},
        actions: {label: "Actions", icon: "lightning-charge", list: actions, item: action},
        sources: {label: "Sources", icon: "inbox", list: sources, item: source},
        "dead-letters": {label: "Dead letters", icon: "envelope-exclamation", list: deadLetters},
        users: {group: "Access", label: "Users", icon: "people", list: users},
        "access-rules": {label: "Access rules", icon: "shield-check", list: accessRules},
        tenants: {label: "Tenants", icon: "building", list: tenants},
        keys: {label: "API keys", icon: "key", list: keys},
    }),
);

const main = h("main");
/** @type {{view: View, visit: AbortController, hash: string} | undefined} */
let current;

function switchTheme() {
    const {style} = document.documentElement;
    const isDark = style.colorScheme
        ? style.colorScheme === "dark"
        : matchMedia("(prefers-color-scheme: dark)").matches;
    localStorage.setItem("theme", (style.colorScheme = isDark ? "light" : "dark"));
}

function sidebar() {
    const opener = button(
        "Menu",
        () => opener.setAttribute("aria-expanded", `${opener.ariaExpanded !== "true"}`),
        {icon: "list", look: "bare"},
    );
    opener.setAttribute("aria-expanded", "false");
    const entries = [...SECTIONS]
        .filter(([name]) => name !== "keys" || session.mayChange())
        .map(([name, section]) => [
            section.group && h("h2", {}, section.group),
            link([icon(section.icon), section.label], [name]),
        ]);
    return h(
        "aside",
        {},
        div("brand", h("img", {src: asset("logo.svg"), alt: ""}), "Weir", opener),
        h(
            "nav",
            {"aria-label": "Sections", onclick: () => opener.setAttribute("aria-expanded", "false")},
            entries,
            h(
                "footer",
                {},
                session.mayChange() ? "Administrator" : "Viewer",
                button("Light or dark", switchTheme, {icon: "circle-half", look: "bare"}),
                button("Sign out", session.end, {icon: "box-arrow-right", look: "bare"}),
            ),
        ),
    );
}

/** @param {AbortSignal} signal */
function resolve(signal) {
    const [route, query] = location.hash.split("?"),
        [, name, id, verb] = route.split("/");
    const section = SECTIONS.get(name || "overview");
    const page = verb === "edit" ? section?.editor : id ? section?.item : section?.list;
    return {name: name || "overview", page, view: {id: id ?? "", query: new URLSearchParams(query), signal}};
}

/** @param {Page | undefined} page @param {View} view @returns {Promise<Child>} */
async function render(page, view) {
    try {
        view.id = decodeURIComponent(view.id);
        return (await page?.(view)) ?? heading("No such page", link("Go to the overview", ["overview"]));
    } catch (error) {
        return [
            heading(
                "This page cannot be shown",
                "",
                button("Try again", showPage, {icon: "arrow-clockwise"}),
            ),
            note("bad", /** @type {Error} */ (error).message),
        ];
    }
}

function leave() {
    current?.visit.abort();
    current = undefined;
    document.querySelectorAll("dialog").forEach(dialog => dialog.close());
}

async function showPage() {
    leave();
    const visit = new AbortController(),
        {name, page, view} = resolve(visit.signal);
    current = {view, visit, hash: location.hash};
    for (const entry of document.querySelectorAll("nav a"))
        entry.ariaCurrent = entry.getAttribute("href") === address([name]) ? "page" : null;
    main.setAttribute("aria-busy", "true");
    const content = await render(page, view);
    if (visit.signal.aborted) return;
    redraw(staleNotice);
    redraw(main, staleNotice, content);
    main.removeAttribute("aria-busy");
    scrollTo(0, 0);
    document.title = `${main.querySelector("h1")?.textContent} · Weir`;
    main.querySelector("h1")?.focus({preventScroll: true});
}

async function onAddressChanged() {
    const wanted = location.hash;
    if (current?.view.isUnsaved?.()) {
        history.replaceState(null, "", current.hash);
        if (!(await confirm("Leave without saving?", "Your changes on this page will be lost.", "Leave")))
            return;
        history.replaceState(null, "", wanted);
    }
    if (session.key()) await showPage();
}

function start() {
    leave();
    document.title = "Weir";
    redraw(main);
    redraw(document.body, session.key() ? [sidebar(), main] : signIn(start), toasts);
    if (session.key()) showPage();
    else document.querySelector("input")?.focus();
}

document.documentElement.style.colorScheme = localStorage.getItem("theme") ?? "";
addEventListener("hashchange", onAddressChanged);
addEventListener("signout", start);
addEventListener("beforeunload", event => current?.view.isUnsaved?.() && event.preventDefault());
start();
