/** Light or dark: the system's choice, until the user makes one. */

const root = document.documentElement;
const systemDark = matchMedia("(prefers-color-scheme: dark)");
systemDark.addEventListener("change", () => dispatchEvent(new Event("themechange")));

export const isDark = () =>
  root.dataset.theme ? root.dataset.theme === "dark" : systemDark.matches;

/** The choice is kept in a cookie, so that the server sends the next page in the right theme. */
export function toggleTheme() {
  root.dataset.theme = isDark() ? "light" : "dark";
  // biome-ignore lint/suspicious/noDocumentCookie: plain http has no Cookie Store API.
  document.cookie = `rewardboard-theme=${root.dataset.theme}; path=${root.dataset.base}; max-age=31536000; samesite=lax`;
  dispatchEvent(new Event("themechange"));
}

/** @type {(listener: () => void, signal?: AbortSignal) => void} */
export const onTheme = (listener, signal) => addEventListener("themechange", listener, { signal });

/**
 * A colour of tokens.css as "rgb(…)" in the current theme, for Plotly, which cannot read CSS.
 * @param {string} token Such as "--text".
 */
export function color(token) {
  const probe = root.appendChild(document.createElement("span"));
  probe.style.color = `var(${token})`;
  const resolved = getComputedStyle(probe).color;
  probe.remove();
  return resolved;
}
