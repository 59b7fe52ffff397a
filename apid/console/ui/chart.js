// Line charts of the last few minutes, by Chart.js.
import {div, h} from "../core/dom.js";
import {roughly} from "../core/format.js";

const SPAN_MS = 5 * 60_000,
    LEAST_SPAN_MS = 30_000;

// Each is legible on the light and on the dark background.
export const COLORS = {teal: "#1499ab", violet: "#8b72e8", amber: "#d18b16", red: "#e0524d"};
const INK = "#7b8794",
    GRID = "#7b879426";

/** @param {number} ms */
const clock = ms => new Date(ms).toLocaleTimeString(undefined, {hourCycle: "h23"});

/** Keeps the readings of the last few minutes, and gives the rates between them. */
export class History {
    /** @type {{time: number, figures: Json}[]} */
    readings = [];

    /** @param {Json} figures */
    add(figures, time = Date.now()) {
        this.readings = [...this.readings.filter(reading => reading.time > time - SPAN_MS), {time, figures}];
    }

    /** @param {(figures: Json) => number | undefined} gauge */
    levels(gauge) {
        return this.readings.map(({time, figures}) => ({x: time, y: gauge(figures)}));
    }

    /**
     * A counter that fell has been reset, which leaves a gap.
     * @param {(figures: Json) => number | undefined} counter
     */
    rates(counter) {
        const points = this.levels(counter);
        return points.slice(1).map(({x, y}, before) => {
            const rate = (((y ?? NaN) - (points[before].y ?? NaN)) * 1000) / (x - points[before].x);
            return {x, y: rate >= 0 ? rate : undefined};
        });
    }
}

/**
 * @param {View} view
 * @param {string} label
 * @param {{label: string, color: string, points: () => {x: number, y?: number}[]}[]} series
 */
export function chart(view, label, series) {
    const canvas = h("canvas", {role: "img", "aria-label": label}),
        element = div("chart", canvas);
    Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
    const drawing = new Chart(canvas, {
        type: "line",
        data: {
            datasets: series.map(({label, color}, index) => ({
                label,
                fill: index === 0,
                borderColor: color,
                backgroundColor: `${color}1f`,
                data: [],
            })),
        },
        options: {
            animation: false,
            maintainAspectRatio: false,
            interaction: {mode: "index", intersect: false},
            elements: {point: {radius: 0}, line: {borderWidth: 2, cubicInterpolationMode: "monotone"}},
            plugins: {
                legend: {align: "end", labels: {color: INK, boxWidth: 8, boxHeight: 8}},
                tooltip: {callbacks: {title: (/** @type {Json[]} */ [point]) => clock(point.parsed.x)}},
            },
            scales: {
                x: {
                    type: "linear",
                    grid: {display: false},
                    ticks: {
                        color: INK,
                        stepSize: 10_000,
                        maxTicksLimit: 6,
                        maxRotation: 0,
                        includeBounds: false,
                        callback: clock,
                    },
                },
                y: {
                    min: 0,
                    suggestedMax: 4,
                    grid: {color: GRID, drawBorder: false},
                    ticks: {color: INK, maxTicksLimit: 5, callback: roughly},
                },
            },
        },
    });
    view.signal.addEventListener("abort", () => drawing.destroy());
    return {
        element,
        update() {
            if (view.signal.aborted) return;
            series.forEach(({points}, index) => (drawing.data.datasets[index].data = points()));
            const now = Date.now(),
                first = drawing.data.datasets[0].data[0]?.x ?? now;
            Object.assign(drawing.options.scales.x, {min: Math.min(first, now - LEAST_SPAN_MS), max: now});
            drawing.update();
        },
    };
}
