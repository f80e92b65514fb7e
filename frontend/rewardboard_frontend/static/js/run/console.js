import { get } from "../lib/api.js";
import { live } from "../lib/changes.js";
import { Component } from "../lib/component.js";
import { find, h, render } from "../lib/dom.js";
import { integer } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { saveFile } from "../lib/save.js";
import { card, emptyState, errorState, loadingState } from "../lib/widgets.js";

const MOST_LINES = 5000;
// biome-ignore lint/suspicious/noControlCharactersInRegex: it matches a terminal's escape codes.
const ESCAPES = /\x1b\[[0-?]*[ -/]*[@-~]/g;

/** What a terminal would show of a line: no colour codes, and a progress bar's last state. @param {string} line */
const onScreen = (line) => line.replace(ESCAPES, "").split("\r").findLast(Boolean) ?? "";

/** A run's console output. It follows new lines for as long as it is scrolled to the end. */
class RunConsole extends Component {
  /** @type {string[]} */
  #received = [];
  /** @type {string[]} The latest complete lines. */
  #lines = [];
  #unfinished = "";
  #dropped = 0;
  /** @type {string | undefined} */
  #cursor;

  connected() {
    const run = this.dataset.run ?? "";
    render(this, loadingState());
    live({
      load: () => this.#load(run),
      matters: ({ runs }) => runs.has(run),
      onError: (error) => render(this, errorState(error)),
      signal: this.signal,
    });
  }

  /** @param {string} run */
  async #load(run) {
    for (;;) {
      const { text, cursor } = await get(
        `runs/${run}/console`,
        { after: this.#cursor },
        this.signal,
      );
      this.#cursor = cursor;
      if (!text) return this.#draw(run);
      this.#received.push(text);
      const lines = (this.#unfinished + text).split("\n");
      this.#unfinished = lines.pop() ?? "";
      this.#lines = this.#lines.concat(lines.map(onScreen));
      this.#dropped += this.#lines.splice(0, this.#lines.length - MOST_LINES).length;
    }
  }

  /** @param {string} run */
  #draw(run) {
    if (!this.#received.length) {
      const hint = [
        "Jobs record it, and so do scripts started with ",
        h("code", null, "rewardboard exec"),
        ".",
      ];
      return render(this, card("Console", null, emptyState("No console output", hint)));
    }
    const before = this.querySelector("pre");
    const following = !before || before.scrollTop + before.clientHeight >= before.scrollHeight - 8;
    const onclick = () => saveFile(`${run}-console.txt`, new Blob(this.#received));
    const actions = [
      this.#dropped > 0 &&
        h("small", null, `${integer(this.#dropped)} earlier lines are in the download`),
      h("button", { class: "button small", onclick }, icon("download"), "Download"),
    ];
    const text = [...this.#lines, onScreen(this.#unfinished)].join("\n");
    const attributes = {
      class: "console",
      tabindex: 0,
      role: "group",
      "aria-label": "Console output",
    };
    render(this, card("Console", actions, h("pre", attributes, text)));
    const output = find(this, "pre", HTMLElement);
    if (following) output.scrollTop = output.scrollHeight;
  }
}

customElements.define("rb-console", RunConsole);
