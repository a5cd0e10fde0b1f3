// Builds elements and updates them in place. A string always becomes a text node, so nothing that a
// user wrote is ever parsed as markup.

/** @typedef {Node | string | number | null | undefined | false} Leaf */
/** @typedef {Leaf | Leaf[] | Leaf[][]} Child */

/**
 * @param {Child[]} children
 * @returns {Node[]}
 */
function nodesOf(children) {
  return children
    .flat(2)
    .filter((child) => child !== null && child !== undefined && child !== false && child !== "")
    .map((child) => (child instanceof Node ? child : document.createTextNode(String(child))));
}

/**
 * An element. An attribute that is null, undefined or false is left out.
 * @param {string} tag such as "span.badge.quiet", with any classes
 * @param {Record<string, string | number | boolean | null | undefined>} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const [name = "div", ...classes] = tag.split(".");
  const element = document.createElement(name);
  if (classes.length) element.className = classes.join(" ");
  for (const [key, value] of Object.entries(attributes)) {
    if (value !== null && value !== undefined && value !== false) setAttribute(element, key, String(value));
  }
  for (const node of nodesOf(children)) element.append(node);
  return element;
}

/**
 * The content security policy forbids a style attribute, but not the style object.
 * @param {HTMLElement} element
 * @param {string} name
 * @param {string} value
 */
function setAttribute(element, name, value) {
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

/** @param {Node} node */
function keyOf(node) {
  return node instanceof HTMLElement ? `${node.nodeName} ${node.dataset.key ?? ""}` : node.nodeName;
}

/**
 * @param {Node} old
 * @param {Node} fresh of the same key
 */
function patchNode(old, fresh) {
  if (!(old instanceof HTMLElement && fresh instanceof HTMLElement)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    // Whether a <details> is open is the reader's choice.
    if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) setAttribute(old, name, value);
  }
  patch(old, [...fresh.childNodes]);
}

/**
 * Makes `parent` hold the like of `children`. It keeps each node that has the same tag and
 * `data-key` as before, and with it the focus, any selection and the scroll position.
 * @param {Node} parent
 * @param {Child[]} children
 */
export function patch(parent, children) {
  /** @type {Map<string, ChildNode[]>} */
  const unused = new Map();
  for (const node of [...parent.childNodes].reverse()) {
    const like = unused.get(keyOf(node)) ?? [];
    like.push(node);
    unused.set(keyOf(node), like);
  }
  const wanted = nodesOf(children).map((fresh) => {
    const old = unused.get(keyOf(fresh))?.pop();
    if (old) patchNode(old, fresh);
    return old ?? fresh;
  });
  for (const node of [...unused.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * An element of index.html.
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @returns {T}
 */
export function fixture(selector, type) {
  const element = document.querySelector(selector);
  if (!(element instanceof type)) throw new Error(`the page has no ${selector}`);
  return element;
}
