/** A run's settings, and the facts about how it was made. */

import { h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { copyText } from "../lib/save.js";
import { flatten } from "../lib/settings.js";
import { toast } from "../lib/toast.js";
import { card, emptyState, facts } from "../lib/widgets.js";

/** @param {import("./state.js").RunState} state */
export function configTab({ run }) {
  const config = flatten(run.config);
  // Names that start with an underscore are an importer's bookkeeping.
  const details = flatten(run.details).filter(([name]) => !name.startsWith("_"));
  const onclick = () => {
    copyText(JSON.stringify(run.config, null, 2));
    toast("Copied the config.");
  };
  return h(
    "div",
    { class: "columns settings" },
    card(
      "Config",
      config.length > 0 &&
        h("button", { class: "button small", onclick }, icon("copy"), "Copy as JSON"),
      config.length
        ? facts(config.map(([name, value]) => [name, value || '""']))
        : emptyState(
            "No config",
            "Pass one to ",
            h("code", null, "rb.init(config=…)"),
            " to group and compare runs by it.",
          ),
    ),
    card(
      "Details",
      null,
      facts([["id", run.id], ["source", run.source], ["device", run.device], ...details]),
    ),
  );
}
