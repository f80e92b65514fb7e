/** Building and updating the page. Strings only ever become text, never markup. */

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | readonly (Leaf | readonly (Leaf | readonly Leaf[])[])[]} Child */
/** @typedef {string | number | boolean | null | undefined | object} Value */

/** @type {WeakMap<Node, Record<string, unknown>>} */
const properties = new WeakMap();

/**
 * Make an element. Functions (`onclick`) and objects become properties, and the rest attributes:
 * `true` sets an empty one, and `false` or null none. Children that are false or null are left out.
 * @template {string} Tag
 * @param {Tag} tag
 * @param {Record<string, Value> | null} [attributes]
 * @param {...Child} children
 * @returns {Tag extends keyof HTMLElementTagNameMap ? HTMLElementTagNameMap[Tag] : HTMLElement}
 */
export function h(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (value instanceof Object) {
      properties.set(element, { ...properties.get(element), [name]: value });
    } else if (value !== false && value != null) {
      element.setAttribute(name, value === true ? "" : String(value));
    }
  }
  Object.assign(element, properties.get(element));
  for (const node of toNodes(children)) element.append(node);
  return /** @type {any} */ (element);
}

/**
 * Give `parent` these children, changing the nodes that are there in place, so that focus, scroll,
 * typed text, open details and playing videos survive a live update.
 *
 * Nodes are paired by tag and `data-key`, in order. A custom element takes only the new
 * properties, so key it by its attributes. A new node may be dropped in favour of its older twin:
 * handlers should use `event.currentTarget`. Nodes already in `parent` stay as they are.
 * @param {Element} parent
 * @param {...Child} children
 */
export function render(parent, ...children) {
  const wanted = toNodes(children);
  const given = new Set(wanted);
  const spare = Map.groupBy(
    [...parent.childNodes].filter((node) => !given.has(node)),
    identity,
  );
  const nodes = wanted.map((node) => {
    const twin = node.parentNode === parent ? undefined : spare.get(identity(node))?.shift();
    return twin ? update(twin, node) : node;
  });
  for (const unused of [...spare.values()].flat()) unused.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * The first match of `selector`, which must exist and be of `type`.
 * @template {Element} T
 * @param {ParentNode} root
 * @param {string} selector
 * @param {new () => T} type
 * @returns {T}
 */
export function find(root, selector, type) {
  const element = root.querySelector(selector);
  if (element instanceof type) return element;
  throw new TypeError(`No ${type.name} matches ${selector}`);
}

/** @param {Child[]} children */
function toNodes(children) {
  return children
    .flat(3)
    .filter((child) => child !== false && child != null)
    .map((child) => (child instanceof Node ? child : new Text(String(child))));
}

/** @param {Node} node */
function identity(node) {
  return `${node.nodeName} ${node instanceof Element ? node.getAttribute("data-key") : ""}`;
}

/**
 * @param {Node} old
 * @param {Node} fresh
 */
function update(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    updateText(/** @type {Text} */ (old), fresh.nodeValue ?? "");
    return old;
  }
  const dropped = Object.keys(properties.get(old) ?? {}).map((name) => [name, null]);
  properties.set(old, properties.get(fresh) ?? {});
  Object.assign(old, { ...Object.fromEntries(dropped), ...properties.get(fresh) });
  if (old.localName.includes("-")) return old;
  // Once the user has touched a box or a list, it no longer follows its attribute by itself.
  for (const name of ["checked", "selected"]) {
    const wanted = fresh.hasAttribute(name);
    if (old.hasAttribute(name) !== wanted) Object.assign(old, { [name]: wanted });
  }
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (name !== "open" && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  render(old, [...fresh.childNodes]);
  return old;
}

/**
 * Text that only grows, such as console output, keeps the user's selection.
 * @param {Text} node
 * @param {string} text
 */
function updateText(node, text) {
  if (!text.startsWith(node.data)) node.data = text;
  else if (text.length > node.length) node.appendData(text.slice(node.length));
}
