// One flow: its picture with live counters, in which it is also edited.
import {go} from "../core/address.js";
import {api, session} from "../core/api.js";
import {div, h, redraw} from "../core/dom.js";
import {roughly, title} from "../core/format.js";
import {clone, pretty, without} from "../core/json.js";
import {isInUse, poll} from "../core/poll.js";
import {debugTab, logTab, testTab, variablesTab} from "../parts/flow-activity.js";
import {addBlock, editBlock, nameOf} from "../parts/flow-blocks.js";
import {FLOWS, confirmed, deleteFlow, flowRoute, flowState, switchFlow} from "../parts/flows.js";
import {backLink, badge, button, card, command, heading, muted, note, tabs, toast} from "../ui/controls.js";
import {confirm, edit} from "../ui/dialogs.js";
import {editor} from "../ui/editor.js";
import {flag, form, integer, object, parseField, text} from "../ui/form.js";
import {graph} from "../ui/graph.js";

const REFRESH_MS = 3000;

const STARTER = {
    nodes: [
        {id: "readings", type: "mqtt_in", config: {topic: "sensors/+"}, wires: {out: ["show"]}},
        {id: "show", type: "debug", config: {}},
    ],
};

const SETTINGS = {
    description: text(),
    late_after_ms: integer("Blocks that send skip a message that is older.", {default: 300000}),
    root: flag("No other flow may run it."),
};

/** @type {Record<string, import("../ui/graph.js").Box["role"]>} */
const ROLES = {trigger: "input", logic: "step", action: "output"};

/**
 * What the user can change.
 * @param {Json} flow
 */
const editable = flow =>
    clone(
        without(
            flow,
            "id",
            "enabled",
            "version",
            "risk",
            "warnings",
            "approved",
            "created_at",
            "last_modified_at",
        ),
    );

/** @param {Json} counters */
const figuresOf = counters =>
    counters && [
        `${roughly(counters.in)} in · ${roughly(counters.out)} out`,
        counters.error > 0 && h("span", {class: "bad"}, ` · ${roughly(counters.error)} err`),
    ];

/** @param {Json} remark a fault or a warning */
const placed = ({node, message}) => (node && !message.includes(node) ? `${node}: ${message}` : message);

class FlowPage {
    /** @type {Json} */
    counters = {};
    /**
     * The steps of the last test run.
     * @type {Json[]}
     */
    steps = [];
    /** @type {Json} */
    fault;
    head = div("stack");
    remarks = div("stack tight");

    /** @param {View} view @param {Map<string, Json>} types @param {Json} deployed undefined for a new flow */
    constructor(view, types, deployed) {
        this.view = view;
        this.types = types;
        this.deployed = deployed;
        this.draft = editable(deployed ?? STARTER);
        this.picture = graph(view, "Blocks");
        view.isUnsaved = () => this.isChanged();
    }

    isChanged() {
        return JSON.stringify(this.draft) !== JSON.stringify(editable(this.deployed ?? STARTER));
    }

    /** @param {Json} node */
    categoryOf(node) {
        return this.types.get(node.type).category;
    }

    drawPicture() {
        /** @type {Json[]} */
        const nodes = this.draft.nodes;
        const steps = this.steps.filter(step => !this.deployed || step.flow === this.deployed.id);
        this.picture.draw(
            nodes.map(node => ({
                id: node.id,
                label: nameOf(node),
                kind: title(node.type),
                role: ROLES[this.categoryOf(node)],
                figures:
                    node.id === this.fault?.node
                        ? h("span", {class: "bad"}, "Needs mending")
                        : figuresOf(this.counters[node.id]),
                isMarked: steps.some(step => step.node === node.id),
                open: () =>
                    this.change(() => editBlock(this.draft, this.types, node)).catch(error =>
                        toast(error.message, "bad"),
                    ),
            })),
            nodes.flatMap(node =>
                Object.entries(node.wires ?? {}).flatMap(([port, targets]) =>
                    targets.map((/** @type {string} */ to) => ({
                        from: node.id,
                        to,
                        label: port === "out" ? undefined : port,
                        isMarked: steps.some(step => step.node === node.id && step.port === port),
                    })),
                ),
            ),
        );
    }

    drawHead() {
        const {deployed} = this,
            isChanged = this.isChanged();
        const state = deployed && [
            flowState(deployed),
            muted(`version ${deployed.version}`),
            isChanged && badge("Changes not deployed", "warn"),
        ];
        redraw(
            this.head,
            heading(
                deployed?.id ?? "New flow",
                h("span", {class: "buttons"}, backLink("Flows", ["flows"]), state),
                deployed && [
                    command(deployed.enabled ? "Disable" : "Enable", () => this.switch(), {
                        icon: deployed.enabled ? "pause-fill" : "play-fill",
                    }),
                    command("Delete", () => deleteFlow(deployed.id, () => this.leaveFor("flows")), {
                        icon: "trash",
                    }),
                    isChanged &&
                        command("Discard changes", () =>
                            this.change(() => (this.draft = editable(deployed))),
                        ),
                ],
                (isChanged || !deployed) &&
                    command("Deploy", () => (deployed ? this.redeploy() : this.create()), {look: "primary"}),
            ),
        );
    }

    /**
     * Runs a step that may change the draft, and then has Weir check that.
     * @param {() => unknown} step
     */
    async change(step) {
        await step();
        this.steps = [];
        this.drawHead();
        this.drawPicture();
        if (!session.mayChange()) return;
        const checked = JSON.stringify(this.draft),
            id = this.deployed?.id ?? `draft-${Date.now()}`,
            body = {...this.draft, id};
        const verdict = await (
            this.deployed
                ? api.put(`${flowRoute(id)}?dry_run=true`, body)
                : api.post(`${FLOWS}?dry_run=true`, body)
        ).catch(error => ({fault: {message: error.message, node: error.body?.node}, warnings: []}));
        if (checked !== JSON.stringify(this.draft)) return;
        this.fault = verdict.fault;
        redraw(
            this.remarks,
            this.fault && note("bad", placed(this.fault)),
            verdict.warnings.map((/** @type {Json} */ warning) => note("warn", placed(warning))),
        );
        this.drawPicture();
    }

    /** @param {string[]} segments */
    leaveFor(...segments) {
        this.view.isUnsaved = undefined;
        go(...segments);
    }

    async create() {
        const made = await edit(
            "Deploy the flow",
            form(object({id: text("Of a-z, 0-9, _ and -.", {title: "Flow ID"})}, "id")),
            ({id}) => confirmed(api.post, FLOWS, {...this.draft, id}),
            {verb: "Deploy"},
        );
        if (made?.id) this.leaveFor("flows", made.id);
    }

    async redeploy() {
        const route = flowRoute(this.deployed.id),
            {version, enabled} = await api.get(route);
        if (
            version !== this.deployed.version &&
            !(await confirm(
                `Version ${version} was deployed meanwhile`,
                "Deploying yours replaces it.",
                "Replace it",
            ))
        )
            return;
        const saved = await confirmed(api.put, route, {...this.draft, enabled});
        if (saved) {
            this.deployed = saved;
            toast(`Version ${saved.version} is deployed.`);
            await this.change(() => (this.draft = editable(saved)));
        }
    }

    async switch() {
        await switchFlow(this.deployed);
        this.deployed.enabled = (await api.get(flowRoute(this.deployed.id))).enabled;
        this.drawHead();
    }

    editSettings() {
        return edit("Settings", form(object(SETTINGS), this.draft), changed => (this.draft = changed), {
            verb: "Done",
        });
    }

    editAsJson() {
        return edit(
            "The flow as JSON",
            editor("json", pretty(this.draft), {label: "JSON", readOnly: !session.mayChange()}),
            source => {
                const changed = parseField("The text", source);
                /** @param {Json} node */
                const isBlock = node =>
                    this.types.has(node?.type) && Object.values(node.wires ?? {}).every(Array.isArray);
                if (!Array.isArray(changed?.nodes) || !changed.nodes.every(isBlock))
                    throw new Error(
                        "nodes: each needs a known type, and a list of blocks for each port in its wires",
                    );
                this.draft = editable(changed);
            },
            {verb: "Done"},
        );
    }

    async count() {
        const {nodes} = await api.get(`${flowRoute(this.deployed.id)}/metrics`);
        if (JSON.stringify(nodes) !== JSON.stringify(this.counters) && !isInUse(this.picture.element)) {
            this.counters = nodes;
            this.drawPicture();
        }
    }

    activity() {
        const triggers = () =>
            this.draft.nodes.filter((/** @type {Json} */ node) => this.categoryOf(node) === "trigger");
        const test = testTab(
            () => ({...this.draft, id: this.deployed?.id}),
            triggers,
            steps => {
                this.steps = steps;
                this.drawPicture();
            },
        );
        return tabs(this.view, {
            ...(this.deployed && {
                Debug: (/** @type {View} */ tab) => debugTab(tab, this.deployed),
                Log: (/** @type {View} */ tab) => logTab(tab, this.deployed),
                Variables: (/** @type {View} */ tab) => variablesTab(tab, this.deployed),
            }),
            ...(session.mayChange() && {Test: test}),
        });
    }
}

/** @param {View} view */
export async function flow(view) {
    const [types, deployed] = await Promise.all([
        api.get("/api/v1/flow-blocks"),
        view.id ? api.get(flowRoute(view.id)) : undefined,
    ]);
    const page = new FlowPage(
        view,
        new Map(types.map((/** @type {Json} */ type) => [type.type, type])),
        deployed,
    );
    const [activity] = await Promise.all([
        page.activity(),
        page.change(() => {}),
        deployed && poll(view, () => page.count(), REFRESH_MS),
    ]);
    return [
        page.head,
        page.remarks,
        card(
            [
                "Blocks",
                button("JSON", () => page.change(() => page.editAsJson()), {icon: "braces"}),
                button("Settings", () => page.change(() => page.editSettings()), {icon: "gear"}),
                command("Add block", () => page.change(() => addBlock(page.draft, page.types)), {
                    icon: "plus-lg",
                }),
            ],
            page.picture.element,
        ),
        card(null, activity),
    ];
}
