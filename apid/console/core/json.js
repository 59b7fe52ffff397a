/**
 * As JSON.parse, but integers past 2^53 keep their digits for JSON.stringify.
 * @param {string} text
 * @returns {Json}
 */
export function parse(text) {
    /** @param {string} _ @param {Json} value @param {{source: string}} [context] */
    const exact = (_, value, context) =>
        Number.isInteger(value) && !Number.isSafeInteger(value) && context
            ? JSON.rawJSON?.(context.source)
            : value;
    return JSON.parse(text, /\d{16}/.test(text) ? exact : undefined);
}

/**
 * What the text says as JSON, or else the text itself.
 * @param {string} text
 * @returns {Json}
 */
export function parseOrText(text) {
    try {
        return parse(text);
    } catch {
        return text;
    }
}

/**
 * Text as it is, and all else as indented JSON.
 * @param {Json} value
 */
export const pretty = value => (typeof value === "string" ? value : (JSON.stringify(value, null, 2) ?? ""));

/**
 * The same on one line.
 * @param {Json} value
 */
export const compact = value => (typeof value === "string" ? value : (JSON.stringify(value) ?? ""));

/** @param {Json} value @returns {Json} */
export const clone = value => parse(JSON.stringify(value));

/** @param {Json} object @param {string[]} names @returns {Json} */
export const without = (object, ...names) =>
    Object.fromEntries(Object.entries(object).filter(([name]) => !names.includes(name)));
