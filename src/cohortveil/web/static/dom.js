// Builds elements, and brings the page up to date in place. Text is only ever added as text, never as markup.

const SVG = new Set(["svg", "g", "line", "polyline", "circle", "text", "title"]);
const HANDLERS = ["onclick", "onchange", "oninput", "onblur"];
const PROPERTIES = [...HANDLERS, "value", "checked"];

/** An element, from "tag.class", optional attributes and children. False and null children are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  if (classes.length) element.setAttribute("class", classes.join(" "));
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  for (const [name, value] of Object.entries(attributes)) {
    if (PROPERTIES.includes(name)) continue;
    if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  for (const name of PROPERTIES) if (attributes[name] != null) element[name] = attributes[name];
  return element;
}

/** Makes `old` hold what `fresh` holds. The focused control and all that holds it stay, as do open details. */
export function patch(old, fresh) {
  const selector = document.activeElement?.id && `#${CSS.escape(document.activeElement.id)}`;
  const holdsFocus = (node) => selector && fresh.querySelector(selector) && node.querySelector?.(selector);
  const keys = new Map([...old.childNodes, ...fresh.childNodes].map((node) => [node, node.id || (holdsFocus(node) ? " " : "")]));
  const wanted = [...fresh.childNodes];
  const wantedKeys = new Set(wanted.map((node) => keys.get(node)));
  for (const node of [...old.children]) if (keys.get(node) && !wantedKeys.has(keys.get(node))) node.remove();
  wanted.forEach((node, at) => {
    const key = keys.get(node);
    const match = key && [...old.childNodes].slice(at).find((child) => keys.get(child) === key);
    while (match && old.childNodes[at] !== match) old.childNodes[at].remove();
    const there = old.childNodes[at];
    if (!there || there.nodeName !== node.nodeName || keys.get(there) !== key) old.insertBefore(node, there ?? null);
    else if (node.nodeType === Node.TEXT_NODE) there.data === node.data || (there.data = node.data);
    else update(there, node);
  });
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
}

function update(old, fresh) {
  const { value, checked } = fresh;
  for (const { name } of [...old.attributes]) if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  for (const name of HANDLERS) old[name] = fresh[name];
  patch(old, fresh);
  if (!old.matches("select, textarea, input:not([type=file])")) return;
  if (old.value !== value) old.value = value;
  old.checked = checked;
}
