import {api} from "../core/api.js";

/** @returns {Promise<string[]>} the tenants other than the default one */
export const otherTenants = async () =>
    (await api.get("mt/ns_list?limit=1000")).filter((/** @type {string} */ name) => name !== "default");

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
