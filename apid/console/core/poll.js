// Keeping a page fresh. A hidden tab asks nothing, and the next request waits for the last.
import {div, redraw} from "./dom.js";

export const POLL_MS = 5000;

/** Says why the figures on the page are stale, while they are. */
export const staleNotice = div("stale");
staleNotice.setAttribute("role", "status");

/**
 * Runs `refresh` now, and then again until the page is left. Only the first run's failure is thrown.
 * @param {View} view
 * @param {() => Promise<unknown>} refresh
 */
export async function poll(view, refresh, ms = POLL_MS) {
    await refresh();
    const again = async () => {
        if (view.signal.aborted) return;
        if (!document.hidden) {
            const trouble = await refresh().then(
                () => "",
                error => `${error.message} This page may be out of date.`,
            );
            if (!view.signal.aborted && staleNotice.textContent !== trouble)
                staleNotice.textContent = trouble;
        }
        setTimeout(again, ms);
    };
    setTimeout(again, ms);
}

/**
 * Whether a redraw would take a selection away, or the control to which an open dialog returns the focus.
 * @param {Element} element
 */
export function isInUse(element) {
    const selection = getSelection();
    const isCovered = element.isConnected && document.querySelector("dialog") && !element.closest("dialog");
    return isCovered || (selection?.type === "Range" && element.contains(selection.anchorNode));
}

/**
 * An element that shows what `load` gives. It is redrawn when that changes, unless it is in use.
 * @template T
 * @param {View} view
 * @param {() => Promise<T>} load
 * @param {(data: T) => Child} draw
 */
export async function live(view, load, draw, ms = POLL_MS) {
    const element = div("stack");
    let shown = "",
        latest = 0;
    const refresh = async () => {
        const turn = ++latest,
            data = await load(),
            text = JSON.stringify(data);
        if (turn === latest && text !== shown) {
            shown = text;
            redraw(element, draw(data));
        }
    };
    addEventListener("changed", () => refresh().catch(() => {}), {signal: view.signal});
    await poll(view, async () => isInUse(element) || refresh(), ms);
    return element;
}

/** Has everything live on the page load again now. */
export const changed = () => dispatchEvent(new Event("changed"));
