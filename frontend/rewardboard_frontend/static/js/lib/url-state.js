/** The view lives in the address, so that any link restores it. */

/** @param {string} name */
export const param = (name) => new URLSearchParams(location.search).get(name);

/** Every value of a repeated parameter. @param {string} name */
export const params = (name) => new URLSearchParams(location.search).getAll(name);

/**
 * Set parameters, removing those that are null or empty, and tell the listeners of `onParams`.
 * @param {import("./links.js").Query} changes
 * @param {{push?: boolean}} [options] `push` makes the change one that Back undoes.
 */
export function setParams(changes, { push = false } = {}) {
  const url = new URL(location.href);
  for (const [name, value] of Object.entries(changes)) {
    url.searchParams.delete(name);
    for (const item of [value ?? []].flat()) {
      if (item !== "") url.searchParams.append(name, String(item));
    }
  }
  const before = new URL(location.href);
  for (const { searchParams } of [url, before]) searchParams.sort();
  if (url.href === before.href) return;
  history[push ? "pushState" : "replaceState"](null, "", url);
  dispatchEvent(new Event("paramschange"));
}

/**
 * Call `listener` whenever the parameters change, by `setParams` or by Back and Forward.
 * @param {() => void} listener
 * @param {AbortSignal} [signal]
 */
export function onParams(listener, signal) {
  addEventListener("paramschange", listener, { signal });
  addEventListener("popstate", listener, { signal });
}

/**
 * The attributes of a link that changes parameters without loading the page again.
 * @param {Record<string, string | number | null>} changes
 */
export function paramLink(changes) {
  const search = new URLSearchParams(location.search);
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) search.delete(name);
    else search.set(name, String(value));
  }
  /** @param {MouseEvent} event */
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    setParams(changes, { push: true });
  };
  return { href: `?${search}`, onclick };
}
