// Joins a component to its Python model: actions, replies, redrawing, and whether the kernel is there.

const PATIENCE_MS = 4000;
const REPEATABLE = ["undo", "redo"];
const UNANCHORED = ["stop", "dismiss", "watch"];

/**
 * JupyterLab takes "d d" on any focused control to delete the cell, and swallows Enter in a text
 * box. Its attribute against that guards only the element that has it, so no key leaves a widget.
 */
function keepKey(event) {
  const saves = (event.ctrlKey || event.metaKey) && event.key === "s";
  if (!saves) event.stopPropagation();
}

/** The second click of a double click is dropped, whichever button is under it by then. */
function clickOnce(event) {
  if (event.detail < 2 || !event.target.closest("button:not([data-repeats])")) return;
  event.stopPropagation();
  event.preventDefault();
}

/**
 * Turn a component into an anywidget module. A component is given a `ui`, with `state`, `activity`,
 * `notices`, `connected`, `act(name, arguments, result)`, `redraw()`, `find(selector)`, `reveal(selector)`
 * and `part(name)`, and returns its draw function.
 */
function widget(component) {
  function render({ model, el }) {
    const waiting = new Map(); // a message's id → { part, key, sent, promise, resolve }
    const anchors = new Map();
    const caller = Math.random().toString(36).slice(2);
    const host = el.appendChild(h("div"));
    let [calls, used, wanted, connected, refused, drawing, hidden] = [0, null, null, true, undefined, false, false];

    const source = (part, name) => (part ? model.get("parts")[part][name] : model.get(name));
    const pending = (part) => [...waiting.values()].filter((call) => call.part === part);

    function activityOf(part) {
      if (!connected) return { error: refused === part ? DISCONNECTED : "", busy: null };
      const activity = source(part, "activity");
      const late = pending(part).some(({ sent }) => Date.now() - sent >= PATIENCE_MS);
      return { ...activity, silent: late && !activity.busy };
    }

    function act(part, action, values) {
      if (used && !UNANCHORED.includes(action)) anchors.set(part, anchorOf(used, host));
      if (!connected) {
        refused = action === "dismiss" ? undefined : part;
        greet();
        queueMicrotask(redraw);
        return Promise.resolve({ ok: false });
      }
      const key = JSON.stringify([action, values]);
      const twin = !REPEATABLE.includes(action) && pending(part).find((call) => call.key === key);
      if (twin) return twin.promise;
      const [id, call] = [`${caller}-${calls++}`, { part, key, sent: Date.now() }];
      call.promise = new Promise((resolve) => (call.resolve = resolve));
      waiting.set(id, call);
      send({ id, part, action, arguments: values });
      host.setAttribute("aria-busy", waiting.size > 0);
      setTimeout(() => waiting.has(id) && redraw(), PATIENCE_MS + 50);
      return call.promise;
    }

    function send(message) {
      try {
        model.send(message);
      } catch {
        if (connected) lose(); // the channel was closed
      }
    }

    // The channel also changes when a laptop wakes, so the kernel is asked whether it is still there.
    const greet = () => send({ id: `${caller}-hello`, hello: true });

    function lose() {
      connected = false;
      waiting.forEach(({ resolve }) => resolve({ ok: false }));
      waiting.clear();
      greet();
      redraw();
    }

    /** Scroll to an element, which the kernel may not have sent yet. */
    function reveal(selector) {
      wanted = { selector, until: Date.now() + 1000 };
      queueMicrotask(redraw);
    }

    const connect = (part) => ({
      name: part,
      get state() {
        return source(part, "content");
      },
      get activity() {
        return activityOf(part);
      },
      get notices() {
        return part ? [] : model.get("notices");
      },
      get connected() {
        return connected;
      },
      /** If the action works, the notebook scrolls to `result`, a selector. */
      act(action, values = {}, result = null) {
        const reply = act(part, action, values);
        if (result) reply.then(({ ok }) => ok && reveal(result));
        return reply;
      },
      find: (selector) => host.querySelector(selector),
      reveal,
      part: connect,
      redraw,
    });
    const draw = component(connect(null));

    // Work that no click is waiting for, such as a test that an edit made due, has no anchor.
    const place = () => placeActivity(host, (part) => (activityOf(part).busy && !pending(part).length ? null : anchors.get(part)));

    function redraw() {
      if (drawing) return queueMicrotask(redraw); // removing a focused control fires its blur
      // Nothing can be measured while it is hidden, as it is during a change of theme.
      if (!host.offsetWidth && !hidden) {
        resized.unobserve(host);
        resized.observe(host);
      }
      [hidden, drawing] = [!host.offsetWidth, true];
      try {
        const marks = { "aria-busy": waiting.size > 0, onkeydown: keepKey, class: !connected && "disconnected" };
        patch(host, h("div.wb.tex2jax_ignore.mathjax_ignore", marks, draw()));
        if (wanted && Date.now() < wanted.until) host.querySelector(wanted.selector)?.scrollIntoView({ block: "nearest" });
        place();
      } finally {
        drawing = false;
      }
    }

    // A reply can overtake the state that was sent before it, so it waits one turn.
    const hear = (reply) =>
      setTimeout(() => {
        const greeted = reply.id === `${caller}-hello`;
        if (greeted) [connected, refused] = [true, undefined];
        waiting.get(reply.id)?.resolve(reply);
        if (waiting.delete(reply.id) || greeted) queueMicrotask(redraw);
      });

    const ended = new AbortController();
    const capturing = { capture: true, signal: ended.signal };
    const remember = ({ target }) => {
      used = target.closest(".wb-canvas, button, input, select, textarea") ?? target;
      wanted = null;
    };
    host.addEventListener("click", clickOnce, capturing);
    for (const name of ["click", "pointerdown", "keydown", "input"]) host.addEventListener(name, remember, capturing);
    document.addEventListener("scroll", place, { ...capturing, passive: true });
    const heard = {
      "change:content": redraw, "change:activity": redraw, "change:parts": redraw, "change:notices": redraw,
      "msg:custom": hear, comm_live_update: lose, "comm:close": lose,
    };
    Object.entries(heard).forEach(([name, listener]) => model.on(name, listener));
    const kernel = model.widget_manager?.kernel; // JupyterLab tells no widget of a shutdown
    kernel?.disposed?.connect(lose);
    const resized = new ResizeObserver(() => requestAnimationFrame(redraw));
    resized.observe(host);
    redraw();
    return () => {
      Object.entries(heard).forEach(([name, listener]) => model.off(name, listener));
      kernel?.disposed?.disconnect(lose);
      ended.abort();
      resized.disconnect();
    };
  }
  return { render };
}
