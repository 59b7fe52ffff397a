// Code editors, by CodeMirror. Tab leaves an editor, as it does any other control.
import {div, h, redraw} from "../core/dom.js";
import {note} from "./controls.js";

const KEYWORDS =
    `select from where group by having order limit as and or not in is like between case when then else end
    foreach do incase join left right inner full cross on over partition filter asc desc into create stream table with`.split(
        /\s+/,
    );
const TYPES =
    `bigint float string datetime boolean bytea array struct tumblingwindow hoppingwindow slidingwindow
    sessionwindow countwindow statewindow`.split(/\s+/);

/** @param {string[]} words */
const setOf = words => Object.fromEntries(words.map(word => [word, true]));

/** @type {Record<string, any>} */
const MODES = {
    sql: {
        name: "sql",
        keywords: setOf(KEYWORDS),
        builtin: setOf(TYPES),
        support: {doubleQuote: true, decimallessFloat: true},
    },
    json: {name: "javascript", json: true},
    lua: "lua",
    protobuf: "protobuf",
};

/**
 * Where a message such as "line 2, column 7: ..." or "schema.proto:2:7: ..." points.
 * @param {string} message
 */
function placeOf(message) {
    const found =
        /line (\d+), column (\d+): /.exec(message) ??
        /(?:\.proto|script|content):(\d+):(?:(\d+):)?/.exec(message);
    return found && {line: Number(found[1]) - 1, column: found[2] ? Number(found[2]) - 1 : undefined};
}

/** @param {CodeMirror.Editor} view @param {{line: number, column?: number}} place */
function underline(view, {line, column}) {
    const text = view.getLine(line) ?? "";
    const start = Math.min([...text].slice(0, column ?? 0).join("").length, text.trimEnd().length - 1);
    const length =
        column === undefined ? text.length : (/^(\w+|"[^"]*"|.)?/u.exec(text.slice(start))?.[0].length ?? 1);
    return view.markText({line, ch: start}, {line, ch: start + length}, {className: "mistake"});
}

/** @param {CodeMirror.Editor} view @param {{text: string, displayText: string}[]} words */
function complete(view, words) {
    const hint = () => {
        const to = view.getCursor(),
            typed = /\w*$/.exec(view.getLine(to.line).slice(0, to.ch))?.[0] ?? "";
        const keywords = [...KEYWORDS, ...TYPES].map(word => ({text: word.toUpperCase()}));
        const list = [...words, ...keywords].filter(({text}) =>
            text.toLowerCase().startsWith(typed.toLowerCase()),
        );
        return {list, from: {line: to.line, ch: to.ch - typed.length}, to};
    };
    /** @type {any} */ (view).showHint({
        hint,
        container: view.getWrapperElement().closest("dialog") ?? undefined,
    });
}

/**
 * @param {"sql" | "json" | "lua" | "protobuf"} language
 * @param {string} value
 * @param {{label?: string, readOnly?: boolean, onChange?: () => void,
 *          words?: () => {text: string, displayText: string}[]}} options `words` are offered on Ctrl-Space
 */
export function editor(language, value, {label, readOnly = false, onChange, words} = {}) {
    const frame = div(readOnly ? "editor fixed" : "editor"),
        remark = h("div", {"aria-live": "polite"});
    /** @type {CodeMirror.Editor} */
    const view = CodeMirror(
        frame,
        /** @type {CodeMirror.EditorConfiguration} */ ({
            value,
            readOnly,
            mode: MODES[language],
            theme: "weir",
            inputStyle: "textarea",
            lineNumbers: !readOnly,
            lineWrapping: true,
            matchBrackets: !readOnly,
            autoRefresh: {delay: 1},
            screenReaderLabel: label,
            extraKeys: {Tab: false, "Shift-Tab": false, "Ctrl-Space": () => words && complete(view, words())},
        }),
    );
    /** @type {CodeMirror.TextMarker | null} */
    let mark = null;
    view.on("change", () => onChange?.());
    return {
        element: div("stack tight", frame, remark),
        read: () => view.getValue(),
        /** @param {string} text */
        write(text) {
            view.setValue(text);
            view.setCursor(view.lineCount(), 0, {scroll: false});
        },

        /** @param {string} text */
        insert(text) {
            view.replaceSelection(text);
            view.focus();
        },

        /**
         * Underlines the place that the message names, if it names one.
         * @param {string} message
         */
        blame(message, explains = true) {
            const place = placeOf(message);
            mark?.clear();
            mark = place && underline(view, place);
            redraw(remark, message && explains && note("bad", message));
        },
    };
}

/**
 * A form, one of whose properties is code.
 * @param {(property: Json) => ReturnType<typeof import("./form.js").form>} makeForm is given that property's schema
 * @param {Parameters<typeof editor>[0]} language
 */
export function formWithCode(makeForm, language) {
    /** @type {ReturnType<typeof editor>} */
    let code;
    const made = makeForm({control: (/** @type {string} */ value = "") => (code = editor(language, value))});
    return {
        ...made,
        /** @param {string} message */
        blame(message) {
            made.blame(message);
            code.blame(message, false);
        },
    };
}
