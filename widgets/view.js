// What every widget's script shares. Elements are made from text nodes only, never from markup.

const SVG_TAGS = new Set(["svg", "g", "path", "rect", "circle", "line", "text", "title"]);
const PROPERTIES = ["value", "checked"];

/** Make an element. A child that is null or false leaves a gap, so its siblings keep their places. */
function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const child of children.flat(3)) {
    element.append(child === false || child == null ? "" : child);
  }
  element.assigned = {};
  for (const [name, value] of Object.entries(attributes)) {
    // A handler's result is dropped, because false would cancel the event.
    if (name.startsWith("on")) element.assigned[name] = (event) => void value(event);
    else if (PROPERTIES.includes(name)) element.assigned[name] = value;
    else if (name === "class") classes.push(...[value].flat().filter(Boolean));
    else if (name.startsWith("aria-") && value != null) element.setAttribute(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  if (classes.length) element.setAttribute("class", classes.join(" "));
  return Object.assign(element, element.assigned);
}

/** Make `old` look like `fresh`. Elements are kept, and with them focus, scrolling and clicks. */
function patch(old, fresh) {
  if (old.nodeName !== fresh.nodeName || old.dataset?.key !== fresh.dataset?.key) {
    return old.replaceWith(fresh);
  }
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const [before, after] = [[...old.childNodes], [...fresh.childNodes]];
  before.slice(after.length).forEach((child) => child.remove());
  after.forEach((child, index) => (before[index] ? patch(before[index], child) : old.append(child)));
  for (const name of Object.keys({ ...old.assigned, ...fresh.assigned })) {
    const value = fresh.assigned[name] ?? null;
    if (old[name] !== value) old[name] = value;
  }
  old.assigned = fresh.assigned;
}

const button = (label, onclick, attributes = {}) =>
  h("button", { type: "button", onclick, ...attributes }, label);
const primary = (label, onclick, attributes = {}) =>
  button(label, onclick, { class: "primary", ...attributes });
const badge = (label, tone = "") => h("span.wb-badge", { class: tone }, label);
const note = (...text) => h("p.wb-note", {}, text);
const heading = (...text) => h("div.wb-heading", { role: "heading", "aria-level": 4 }, text);
const labelled = (label, control) => h("label.wb-field", {}, h("span", {}, label), control);
const plural = (count, word, many = `${word}s`) =>
  `${count.toLocaleString("en")} ${count === 1 ? word : many}`;

/** Cut the middle, since names that begin alike mostly differ at the end. */
function shortened(text, most) {
  const tail = Math.floor(most * 0.45);
  return text.length > most ? `${text.slice(0, most - tail - 1)}…${text.slice(-tail)}` : text;
}

/** A map from each name to a short label that no other name has. */
function distinctLabels(names, most) {
  const labels = new Map(names.map((name) => [name, shortened(name, most)]));
  const alike = (name) => names.filter((other) => labels.get(other) === labels.get(name));
  const groups = () => names.filter((name) => name.length > most).map((name) => [name, alike(name)]).filter(([, group]) => group.length > 1);
  for (const [name, group] of groups()) {
    let differs = 0;
    while (differs < name.length && group.every((other) => other[differs] === name[differs])) differs++;
    const from = Math.max(6, differs - 4);
    const to = from + most - 8;
    labels.set(name, `${name.slice(0, 6)}…${name.slice(from, to)}${to < name.length ? "…" : ""}`);
  }
  for (const [name] of groups()) labels.set(name, name);
  return labels;
}

/** Text in which `code` stands between backticks. */
const withCode = (text) => String(text).split(/`([^`\n]+)`/).map((piece, place) => (place % 2 ? h("code", {}, piece) : piece));

function number(value, digits = 3) {
  if (typeof value !== "number") return value ?? "–";
  if (Number.isInteger(value) && Math.abs(value) < 1e6) return String(value);
  const rounded = Number(value.toPrecision(digits));
  const extreme = Math.abs(rounded) < 1e-3 || Math.abs(rounded) >= 1e6;
  return extreme ? rounded.toExponential() : String(rounded);
}

/** A control whose text lives in `draft[key]`, so that it outlasts any redrawing. */
function input(draft, key, attributes = {}, tag = "input") {
  const oninput = (event) => (draft[key] = event.target.value);
  return h(tag, { value: String(draft[key] ?? ""), oninput, ...attributes });
}

/** `options` are values, or [value, label] pairs. */
function select(options, value, chosen, attributes = {}) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  return h(
    "select",
    { value, onchange: (event) => chosen(event.target.value), ...attributes },
    pairs.map(([key, label]) => h("option", { value: key }, label)),
  );
}

function form(submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return h("form.wb-form", { onsubmit, novalidate: true }, children);
}

const submitButton = (label, disabled = false) => h("button.primary", { type: "submit", disabled }, label);

function tabs(options, current, chosen) {
  const tab = ([key, label]) =>
    button(label, () => chosen(key), { role: "tab", "aria-selected": key === current });
  return h("div.wb-tabs", { role: "tablist" }, options.map(tab));
}

function table(header, rows) {
  const line = (tag, cells) => h("tr", {}, cells.map((cell) => h(tag, {}, cell)));
  const body = h("tbody", {}, rows.map((row) => line("td", row)));
  return h("div.wb-table", { tabindex: 0 }, h("table", {}, h("thead", {}, line("th", header)), body));
}

const TONES = {
  supported: ["✓", "good"], refuted: ["✗", "bad"], confounded: ["△", "warn"],
  unstable: ["≈", "warn"], inconclusive: ["?", ""], untested: ["○", ""],
};
const verdictBadge = (verdict) => badge(`${TONES[verdict][0]} ${verdict}`, TONES[verdict][1]);

function download(name, blob) {
  const link = h("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

function titleBar(ui, title, ...rest) {
  let saved = ui.state.ledger
    ? h("span.wb-saved", {}, `✓ Saved in ${ui.state.ledger}`)
    : h("span.wb-saved", { title: 'Pass ledger="work.db" to keep this across restarts.' }, "○ Unsaved: no ledger file");
  if (!ui.connected) saved = h("span.wb-saved", { role: "status" }, badge("Disconnected: run the cell again", "bad"));
  const notices = ui.notices.map((text) => h("p.wb-note", {}, text));
  return h("div.wb-title", {}, h("strong", {}, title), rest, saved,
    notices.length > 0 && h("div.wb-notices", { role: "note" }, notices));
}
