/** A place to drop files and folders, with buttons for those who would rather browse. */

import { h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { attempt } from "../lib/toast.js";

/** @typedef {{file: File, path: string}} Dropped `path` is relative, and keeps the folders. */

/**
 * @param {object} options
 * @param {string} options.label
 * @param {boolean} options.folders Whether a folder can be chosen too.
 * @param {(files: Dropped[]) => unknown} options.onFiles
 */
export function dropZone({ label, folders, onFiles }) {
  /** @type {(text: string, webkitdirectory: boolean) => HTMLElement} */
  const browse = (text, webkitdirectory) => {
    const input = h("input", {
      type: "file",
      multiple: true,
      webkitdirectory,
      class: "visually-hidden",
    });
    input.onchange = () => {
      const files = [...(input.files ?? [])];
      input.value = "";
      if (files.length)
        onFiles(files.map((file) => ({ file, path: file.webkitRelativePath || file.name })));
    };
    return h("label", { class: "button small" }, input, text);
  };
  const zone = h(
    "div",
    { class: "drop-zone", role: "group", "aria-label": label },
    icon("upload"),
    h("strong", null, label),
    h(
      "div",
      { class: "row" },
      browse("Choose files", false),
      folders && browse("Choose a folder", true),
    ),
  );
  zone.ondragover = (event) => {
    event.preventDefault();
    zone.classList.add("over");
  };
  zone.ondragleave = () => zone.classList.remove("over");
  zone.ondrop = (event) => {
    event.preventDefault();
    zone.classList.remove("over");
    // The items can only be read during the event.
    const found = [...(event.dataTransfer?.items ?? [])].map(filesOfItem);
    attempt(async () => {
      const files = (await Promise.all(found)).flat();
      if (!files.length) throw new Error("There were no files in what you dropped.");
      onFiles(files);
    });
  };
  return zone;
}

/** @param {DataTransferItem} item */
function filesOfItem(item) {
  const entry = item.webkitGetAsEntry();
  const file = item.getAsFile();
  return entry?.isDirectory ? filesUnder(entry) : file ? [{ file, path: file.name }] : [];
}

/**
 * @param {FileSystemEntry} entry
 * @returns {Promise<Dropped[]>}
 */
async function filesUnder(entry) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) =>
      /** @type {FileSystemFileEntry} */ (entry).file(resolve, reject),
    );
    return [{ file, path: entry.fullPath.slice(1) }];
  }
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  const files = [];
  // A reader gives at most a hundred entries at a time.
  for (;;) {
    /** @type {FileSystemEntry[]} */
    const entries = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!entries.length) return files;
    files.push(...(await Promise.all(entries.map(filesUnder))).flat());
  }
}
