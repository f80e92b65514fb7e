/** Which line is which group. Pointing at an entry lights it up, and a click switches it off. */

import { h } from "../lib/dom.js";
import { params } from "../lib/url-state.js";
import { lightsUp } from "./pointer.js";
import { toggleParam } from "./view.js";

/** @typedef {import("./types.js").Look} Look */

/** A short piece of a group's line. @param {Look} look */
export const swatch = ({ color, dash }) =>
  h("span", { class: `swatch ${dash}`, style: `--swatch: ${color}` });

/**
 * @param {Look[]} looks
 * @param {(look: Look) => string | undefined} [detail]
 */
export const legend = (looks, detail) =>
  h(
    "div",
    { class: "legend", role: "group", "aria-label": "Groups shown" },
    looks.map((look) =>
      h(
        "button",
        {
          type: "button",
          "data-key": look.id,
          "data-group": look.id,
          "aria-pressed": String(!params("hide").includes(look.id)),
          onclick: () => toggleParam("hide", look.id),
          ...lightsUp({ group: look.id }),
        },
        swatch(look),
        h("span", null, look.label),
        detail && h("small", null, detail(look)),
      ),
    ),
  );
