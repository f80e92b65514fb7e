import { setting } from "./format.js";

/**
 * Nested settings as rows of dotted name and text.
 * @param {object} settings
 * @returns {[string, string][]}
 */
export const flatten = (settings, prefix = "") =>
  Object.entries(settings).flatMap(([name, value]) =>
    value instanceof Object && !Array.isArray(value) && Object.keys(value).length
      ? flatten(value, `${prefix}${name}.`)
      : [[prefix + name, setting(value)]],
  );
