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
const shortened = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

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
  const saved = ui.state.ledger
    ? h("span.wb-saved", {}, `✓ Saved in ${ui.state.ledger}`)
    : h("span.wb-saved", { title: 'Pass ledger="work.db" to keep this across restarts.' }, "○ Unsaved: no ledger file");
  const notices = ui.notices.map((text) => h("p.wb-note", {}, text));
  return h("div.wb-title", {}, h("strong", {}, title), rest, saved,
    notices.length > 0 && h("div.wb-notices", { role: "note" }, notices));
}

/** The error and the progress of a widget. It floats, so that nothing moves under the pointer. */
function activityBar(ui) {
  const { error, busy } = ui.activity;
  return h("div.wb-activity", {}, h("div", {},
    busy && h("div.wb-busy", { role: "status" },
      h("span", {}, busy.total ? `${busy.label}: ${busy.done} of ${busy.total}` : `${busy.label}…`),
      h("div.wb-bar", { class: !busy.total && "endless" },
        h("div", { style: `width:${busy.total ? (100 * busy.done) / busy.total : 30}%` })),
      button("Stop", () => ui.act("stop"))),
    error && h("div.wb-error", { role: "alert" },
      h("span", {}, `⚠ ${error}`), button("Dismiss", () => ui.act("dismiss"))),
  ));
}

/**
 * JupyterLab takes "d d" on any focused control to delete the cell, and swallows Enter in a text
 * box. Its attribute against that guards only the element that has it, so no key leaves a widget.
 */
function keepKey(event) {
  const saves = (event.ctrlKey || event.metaKey) && event.key === "s";
  if (!saves) event.stopPropagation();
}

/**
 * Turn a component into an anywidget module. A component is given a `ui`, with `state`,
 * `activity`, `notices`, `act(name, arguments)`, `redraw()` and `part(name)`, and returns its draw function.
 */
function widget(component) {
  function render({ model, el }) {
    const waiting = new Map();
    const caller = Math.random().toString(36).slice(2);
    let calls = 0;
    const host = el.appendChild(h("div"));
    const connect = (part) => ({
      get state() {
        return part ? model.get("parts")[part].content : model.get("content");
      },
      get activity() {
        return part ? model.get("parts")[part].activity : model.get("activity");
      },
      get notices() {
        return part ? [] : model.get("notices");
      },
      act: (action, values = {}) =>
        new Promise((resolve) => {
          const id = `${caller}-${calls++}`;
          waiting.set(id, resolve);
          model.send({ id, part, action, arguments: values });
          host.setAttribute("aria-busy", true);
        }),
      find: (selector) => host.querySelector(selector),
      part: connect,
      redraw,
    });
    const draw = component(connect(null));
    let drawing = false;

    function redraw() {
      if (drawing) return queueMicrotask(redraw); // removing a focused control fires its blur
      drawing = true;
      try {
        const marks = { "aria-busy": waiting.size > 0, onkeydown: keepKey };
        patch(host, h("div.wb.tex2jax_ignore.mathjax_ignore", marks, draw()));
      } finally {
        drawing = false;
      }
    }

    // A reply can overtake the state that was sent before it, so it waits one turn.
    const hear = (reply) =>
      setTimeout(() => {
        waiting.get(reply.id)?.(reply);
        if (waiting.delete(reply.id)) queueMicrotask(redraw);
      });
    const changes = ["change:content", "change:activity", "change:parts", "change:notices"];
    const resized = new ResizeObserver(() => requestAnimationFrame(redraw));
    changes.forEach((name) => model.on(name, redraw));
    model.on("msg:custom", hear);
    resized.observe(host);
    redraw();
    return () => {
      changes.forEach((name) => model.off(name, redraw));
      model.off("msg:custom", hear);
      resized.disconnect();
    };
  }
  return { render };
}
