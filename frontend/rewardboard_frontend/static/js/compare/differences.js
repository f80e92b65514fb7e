/** The settings in which the compared groups differ. */

import { h } from "../lib/dom.js";
import { card, emptyState } from "../lib/widgets.js";
import { groupName } from "./scores.js";

const MOST_VALUES = 6;

/**
 * @param {import("../project/types.js").Comparison} comparison
 * @param {import("./scores.js").Looks} looks
 */
export function differencesCard({ groups, differences }, looks) {
  const title = "Config differences";
  if (!differences.length) {
    const hint = "Apart from their seeds, these runs have the same config.";
    return card(title, null, emptyState("No differences", hint));
  }
  const names = groups.map(({ id }) => h("th", { scope: "col" }, groupName(id, looks)));
  const head = h("tr", null, h("th", { scope: "col" }, "Setting"), names);
  const rows = differences.map(({ key, values }) =>
    h("tr", null, h("th", { scope: "row" }, key), values.map(cell)),
  );
  const table = h("table", null, h("thead", null, head), h("tbody", null, rows));
  const scrolling = { class: "table-scroll", role: "group", tabindex: 0, "aria-label": title };
  return card(title, null, h("div", scrolling, table));
}

/** @param {(string | null)[]} values */
const cell = (values) =>
  h(
    "td",
    { class: "wrap" },
    values
      .slice(0, MOST_VALUES)
      .map((value, at) => [at > 0 && ", ", value ?? h("span", { class: "muted" }, "not set")]),
    values.length > MOST_VALUES && ` and ${values.length - MOST_VALUES} more`,
  );
