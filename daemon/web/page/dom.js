// Strangers' text reaches the page only as text nodes and attribute values, never as markup.

export function h(tag, attributes, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  for (const [key, value] of Object.entries(attributes ?? {})) {
    if (value !== null && value !== undefined && value !== false) setAttribute(element, key, value === true ? "" : value);
  }
  if (classes.length) element.classList.add(...classes);
  element.append(...children.flat(Infinity).filter((child) => child !== null && child !== undefined && child !== false));
  return element;
}

function setAttribute(element, name, value) {
  // The page's content security policy forbids the attribute, but not the property.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

/** Changes only what differs, so that the focus, a selection and what is being typed all survive an update. */
export function update(parent, children) {
  children.forEach((fresh, at) => {
    const old = parent.childNodes[at];
    if (!old) return parent.append(fresh);
    if (old.nodeName !== fresh.nodeName) return old.replaceWith(fresh);
    if (old.nodeType === Node.TEXT_NODE) return void (old.data !== fresh.data && (old.data = fresh.data));
    for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) setAttribute(old, name, value);
    if (!fresh.hasAttribute("data-keeps-content")) update(old, [...fresh.childNodes]);
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

export function route(view, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value);
  return `#/${view}${given.length ? "?" + new URLSearchParams(given) : ""}`;
}

/** Links that each set one parameter of the view. `options` maps values to their labels. */
export function choices(view, query, name, options, label) {
  const link = ([value, text]) =>
    h("a", { href: route(view, { ...query, [name]: value }), "aria-current": query[name] === value && "true" }, text);
  return h("nav.choices", { "aria-label": label }, Object.entries(options).map(link));
}

/** On a narrow screen each row becomes a card, whose cells carry their headings. */
export function table(headings, rows) {
  const cell = (content, at) => h("td", { "data-label": headings[at] }, content);
  return h(
    "table",
    null,
    h("thead", null, h("tr", null, headings.map((heading) => h("th", { scope: "col" }, heading)))),
    h("tbody", null, rows.map((cells) => h("tr", null, cells.map(cell)))),
  );
}

const TONES = {
  good: ["succeeded", "idle", "free"],
  active: ["running", "busy", "leased", "checking", "connecting"],
  warn: ["holding", "drained", "canceled", "abandoned", "drain"],
  plain: ["waiting", "skipped", "unknown", "pending", "stopped"],
};

export function toneOf(state) {
  return Object.keys(TONES).find((tone) => TONES[tone].includes(state)) ?? "bad";
}

export const badge = (state) => h("span.badge", { class: toneOf(state) }, state);
export const jobLink = (id, name) => h("a", { href: route("job", { id }) }, name || "(no name)");
export const empty = (text) => h("p.empty", null, text);
export const share = (part, whole) => `${Math.min(100, Math.max(0, whole ? (100 * part) / whole : 0)).toFixed(3)}%`;
