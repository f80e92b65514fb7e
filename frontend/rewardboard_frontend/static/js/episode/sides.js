/** Two things side by side are called A and B, and keep their colours everywhere on the page. */

import { seriesColor } from "../charts/plotly.js";
import { h } from "../lib/dom.js";

/** @param {number} side */
export const sideName = (side) => "AB"[side];

/** Nothing when there is only one side. @type {(side: number, sides: unknown[]) => HTMLElement | false} */
export const sideMark = (side, sides) =>
  sides.length > 1 &&
  h("span", { class: "side-mark", style: `--side: ${seriesColor(side)}` }, sideName(side));
