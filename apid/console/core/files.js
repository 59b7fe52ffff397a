import {h} from "./dom.js";
import {compact} from "./json.js";

/** @param {string} name @param {string} text */
export function download(name, text) {
    const href = URL.createObjectURL(new Blob([text], {type: "application/octet-stream"}));
    h("a", {href, download: name}).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * An apostrophe keeps a spreadsheet from taking text for a formula. It also goes after a semicolon, tab or
 * line break,
 * where a spreadsheet that expects another delimiter would start a cell.
 * @param {Json} value
 */
function cell(value) {
    if (typeof value === "number") return `${value}`;
    const text = compact(value ?? "").replace(
        /(^|[;\t\r\n])(?=[\s"]{0,64}[=+\-@＝＋－＠]|[\s"]{65})/g,
        "$1'",
    );
    return `"${text.replaceAll('"', '""')}"`;
}

/**
 * Starts with a BOM, by which spreadsheets know UTF-8.
 * @param {string[]} columns
 * @param {Json[]} items
 */
export function csv(columns, items) {
    const rows = [columns, ...items.map(item => columns.map(column => item[column]))];
    return `\ufeff${rows.map(row => `${row.map(cell).join(",")}\r\n`).join("")}`;
}
