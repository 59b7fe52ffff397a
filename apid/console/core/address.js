// The console's own addresses, which lie after the "#".
import {withQuery} from "./api.js";

/**
 * address(["rules", id, "edit"])
 * @param {string[]} segments
 * @param {Record<string, Json>} query
 */
export const address = (segments, query = {}) =>
    withQuery(`#/${segments.map(encodeURIComponent).join("/")}`, query);

/** @param {string[]} segments */
export function go(...segments) {
    location.hash = address(segments);
}

/**
 * Puts filters in the address without a visit, so that Back and Reload find them.
 * @param {Record<string, Json>} query
 */
export const remember = query =>
    history.replaceState(null, "", withQuery(location.hash.split("?")[0], query));
