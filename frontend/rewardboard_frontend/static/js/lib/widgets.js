/** The small pieces that every page is made of. Their looks are in components.css. */

import { h } from "./dom.js";
import { ago, dateTime } from "./format.js";
import { icon } from "./icons.js";

/** @typedef {import("./dom.js").Child} Child */

/** The status of a run, job or evaluation. @param {string} status */
export const statusBadge = (status) => h("span", { class: `badge status ${status}` }, status);

/** @type {(kind: "info" | "warning" | "error", ...content: Child[]) => HTMLElement} */
export const notice = (kind, ...content) =>
  h(
    "div",
    { class: `notice ${kind}` },
    icon(kind === "info" ? "info" : "alert"),
    h("div", null, ...content),
  );

/** Say that there is nothing here, and what to do. @type {(title: string, ...hint: Child[]) => HTMLElement} */
export const emptyState = (title, ...hint) =>
  h("div", { class: "state" }, h("strong", null, title), h("p", null, ...hint));

export const loadingState = () => h("div", { class: "state loading", role: "status" }, "Loading…");

/** @param {Error} error */
export const errorState = (error) => h("div", { role: "alert" }, notice("error", error.message));

/** A labelled control. @type {(label: string, control: Child, hint?: Child) => HTMLElement} */
export const field = (label, control, hint) =>
  h(
    "div",
    { class: "field" },
    h("label", null, h("span", null, label), control),
    hint && h("small", null, hint),
  );

/**
 * A drop-down list.
 * @param {Record<string, import("./dom.js").Value>} attributes
 * @param {[value: string, label: string][]} options
 * @param {string | null} [selected]
 */
export const select = (attributes, options, selected) =>
  h(
    "select",
    attributes,
    options.map(([value, label]) =>
      h("option", { "data-key": value, value, selected: value === selected }, label),
    ),
  );

/** "5 min ago", with the full time on hover. The page keeps it current. @param {number} ms */
export const timeAgo = (ms) =>
  h("time", { datetime: new Date(ms).toISOString(), title: dateTime(ms) }, ago(ms));

/**
 * A button that opens a list of links and buttons.
 * @param {Child} label
 * @param {Child} items
 * @param {Record<string, import("./dom.js").Value>} [attributes] For the button.
 */
export const menu = (label, items, attributes) =>
  h(
    "details",
    { class: "menu" },
    h("summary", { class: "button", ...attributes }, label),
    h("div", { class: "menu-items" }, items),
  );
