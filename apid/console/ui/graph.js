// Boxes joined by arrows, laid out by dagre.
import {div, h, icon, redraw, svg} from "../core/dom.js";

/**
 * @typedef {object} Box
 * @property {string} id
 * @property {string} label
 * @property {string} kind a line above the label
 * @property {"input" | "step" | "output"} role
 * @property {Child} [figures]
 * @property {boolean} [isMarked]
 * @property {() => void} [open]
 * @typedef {{from: string, to: string, label?: string, isMarked?: boolean}} Arrow
 * @typedef {{x: number, y: number}} Point
 */

const WIDTH = 160,
    HEIGHT = 72,
    LEAST_SCALE = 0.75;

/** @type {Record<Box["role"], IconName>} */
const ICONS = {input: "box-arrow-in-right", step: "gear", output: "box-arrow-right"};

/**
 * Boxes are numbered for dagre, which keeps ids as an object's keys.
 * @param {Box[]} boxes
 * @param {Arrow[]} arrows
 * @param {boolean} downward
 */
function layOut(boxes, arrows, downward) {
    const plan = new dagre.graphlib.Graph({multigraph: true});
    const numbers = new Map(boxes.map(({id}, index) => [id, `${index}`]));
    const gap = arrows.some(({label}) => label) ? 32 : 44;
    plan.setGraph({rankdir: downward ? "TB" : "LR", nodesep: 20, ranksep: gap, marginx: 12, marginy: 12});
    for (const number of numbers.values()) plan.setNode(number, {width: WIDTH, height: HEIGHT});
    arrows
        .filter(({from, to}) => numbers.has(from) && numbers.has(to))
        .forEach((arrow, index) =>
            plan.setEdge(
                numbers.get(arrow.from),
                numbers.get(arrow.to),
                {arrow, width: (arrow.label?.length ?? 0) * 7, height: arrow.label ? 16 : 0, labelpos: "c"},
                `${index}`,
            ),
        );
    dagre.layout(plan);
    return plan;
}

/**
 * A curve from the far side of one box to the near side of the next.
 * @param {Point[]} points
 * @param {boolean} downward
 */
function curve(points, downward) {
    return points
        .map(({x, y}, index) => {
            if (!index) return `M${x},${y}`;
            const from = points[index - 1],
                middle = {x: (from.x + x) / 2, y: (from.y + y) / 2};
            return downward
                ? `C${from.x},${middle.y} ${x},${middle.y} ${x},${y}`
                : `C${middle.x},${from.y} ${middle.x},${y} ${x},${y}`;
        })
        .join("");
}

/** @param {Json} plan @param {{v: string, w: string}} ends @param {boolean} downward */
function drawArrow(plan, ends, downward) {
    const {arrow, points, x, y} = plan.edge(ends),
        from = plan.node(ends.v),
        to = plan.node(ends.w);
    const side = (/** @type {Point} */ box, /** @type {number} */ sign) =>
        downward ? {x: box.x, y: box.y + (sign * HEIGHT) / 2} : {x: box.x + (sign * WIDTH) / 2, y: box.y};
    const goesOn = downward ? to.y > from.y : to.x > from.x;
    const between = points.length > 3 || arrow.label ? points.slice(1, -1) : [];
    const route = goesOn ? [side(from, 1), ...between, side(to, -1)] : points;
    return svg(
        "g",
        {class: `${arrow.isMarked ? "marked" : ""} ${arrow.label === "error" ? "error" : ""}`},
        svg("path", {d: curve(route, downward), "marker-end": "url(#arrowhead)"}),
        arrow.label && svg("text", {x, y}, arrow.label),
    );
}

/** @param {Box} box @param {Point} center */
function drawBox({label, kind, role, figures, isMarked, open}, {x, y}) {
    const attributes = {class: `box ${role} ${isMarked ? "marked" : ""}`, title: label};
    const content = [
        h("small", {}, icon(ICONS[role]), kind),
        h("strong", {}, label),
        h("small", {}, figures),
    ];
    const element = open
        ? h(
              "button",
              {...attributes, type: "button", "aria-label": `${kind} ${label}`, onclick: open},
              content,
          )
        : h("div", attributes, content);
    Object.assign(element.style, {
        left: `${x - WIDTH / 2}px`,
        top: `${y - HEIGHT / 2}px`,
        width: `${WIDTH}px`,
        height: `${HEIGHT}px`,
    });
    return element;
}

/**
 * It runs left to right if that fits, and else downward.
 * @param {View} view
 * @param {string} label
 */
export function graph(view, label) {
    const element = h("div", {class: "graph", role: "group", "aria-label": label, tabindex: 0});
    /** @type {{boxes: Box[], arrows: Arrow[]}} */
    let shown = {boxes: [], arrows: []};
    let width = 0;

    function paint() {
        const {boxes, arrows} = shown;
        if (!boxes.length || !width) return redraw(element);
        const across = layOut(boxes, arrows, false),
            downward = across.graph().width * LEAST_SCALE > width;
        const plan = downward ? layOut(boxes, arrows, true) : across,
            size = plan.graph();
        const head = svg(
            "marker",
            {
                id: "arrowhead",
                viewBox: "0 0 8 8",
                refX: 7,
                refY: 4,
                markerWidth: 5,
                markerHeight: 5,
                orient: "auto",
            },
            svg("polygon", {points: "0,0 8,4 0,8"}),
        );
        const sheet = div(
            "sheet",
            svg(
                "svg",
                {width: size.width, height: size.height, "aria-hidden": "true"},
                head,
                plan.edges().map((/** @type {Json} */ ends) => drawArrow(plan, ends, downward)),
            ),
            boxes.map((box, index) => drawBox(box, plan.node(`${index}`))),
        );
        sheet.style.setProperty("zoom", `${Math.max(Math.min(width / size.width, 1), LEAST_SCALE)}`);
        redraw(element, sheet);
    }

    const watcher = new ResizeObserver(([{contentRect}]) => {
        if (width !== Math.floor(contentRect.width)) {
            width = Math.floor(contentRect.width);
            requestAnimationFrame(paint);
        }
    });
    watcher.observe(element);
    view.signal.addEventListener("abort", () => watcher.disconnect());
    return {
        element,
        /** @param {Box[]} boxes @param {Arrow[]} arrows */
        draw(boxes, arrows) {
            shown = {boxes, arrows};
            paint();
        },
    };
}
