import {api, withQuery} from "../core/api.js";

const AT_ONCE = 1000;

/** @param {string} [after] @returns {Promise<string[]>} */
export async function allTenants(after) {
    const names = await api.get(withQuery("mt/ns_list", {limit: AT_ONCE, last_ns: after}));
    return names.length < AT_ONCE ? names : [...names, ...(await allTenants(names.at(-1)))];
}

export const otherTenants = async () => (await allTenants()).filter(name => name !== "default");

/**
 * A list's filter by tenant, on a Weir that has more than one.
 * @returns {Promise<Record<string, [string, string][]>>}
 */
export async function tenantFilter() {
    const names = await otherTenants();
    return names.length
        ? {
              tenant: [
                  ["", "Default tenant"],
                  ...names.map(name => /** @type {[string, string]} */ ([name, name])),
              ],
          }
        : {};
}
