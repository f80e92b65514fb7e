/** Disk use by project and by run, largest first. */

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, plural } from "../lib/format.js";
import { projectUrl, runUrl } from "../lib/links.js";
import { LiveView } from "../lib/live-view.js";
import { card, emptyState, meter, table } from "../lib/widgets.js";

/** @typedef {{project: string, bytes: number, runs: {id: string, name: string, bytes: number}[]}} Usage */

const MOST_RUNS = 20;

/** @type {(a: {bytes: number}, b: {bytes: number}) => number} */
const largestFirst = (a, b) => b.bytes - a.bytes;

/** @extends {LiveView<Usage[]>} */
class StorageUse extends LiveView {
  load() {
    return get("usage");
  }

  /** Adding it up reads every run, which is too much to do at each change. */
  matters() {
    return false;
  }

  /** @param {Usage[]} projects */
  view(projects) {
    if (!projects.length) {
      return h(
        "div",
        { class: "card" },
        emptyState("Nothing is stored yet", "Each run's share of the disk is listed here."),
      );
    }
    const total = projects.reduce((sum, project) => sum + project.bytes, 0);
    return [
      h(
        "p",
        { class: "muted" },
        `${bytes(total)} in ${plural(projects.length, "project")}. Deleting a run frees its share.`,
      ),
      projects.toSorted(largestFirst).map(projectCard),
    ];
  }
}

/** @param {Usage} usage */
function projectCard({ project, bytes: total, runs }) {
  const sorted = runs.toSorted(largestFirst);
  const rest = sorted.slice(MOST_RUNS);
  /** @type {(name: import("../lib/dom.js").Child, size: number) => HTMLElement} */
  const row = (name, size) =>
    h(
      "tr",
      null,
      h("td", { class: "wrap" }, name),
      h("td", { class: "share" }, meter(size / (total || 1), bytes(size))),
    );
  return card(
    h("a", { href: projectUrl(project) }, project),
    h("span", { class: "muted" }, `${bytes(total)} in ${plural(runs.length, "run")}`),
    table(
      `Runs of ${project}`,
      ["Run", "Size"],
      [
        sorted
          .slice(0, MOST_RUNS)
          .map((run) => row(h("a", { href: runUrl(run.id) }, run.name), run.bytes)),
        rest.length > 0 &&
          row(
            plural(rest.length, "smaller run"),
            rest.reduce((sum, run) => sum + run.bytes, 0),
          ),
      ],
    ),
  );
}

customElements.define("rb-storage-use", StorageUse);
