// Errors, warnings and progress. They float beside the control that was used, so nothing moves under the pointer.

const DISCONNECTED = "This widget is disconnected, because its kernel was restarted or stopped. Run the cell again.";
const UNANSWERED = "The kernel has not answered. It is busy with another cell, or has stopped.";
const GAP = 8;
const TALL = 120; // a control taller than this, such as a canvas, has its messages at its foot

function activityBar(ui) {
  const { error, busy, warnings = [], silent } = ui.activity;
  const dismiss = () => button("Dismiss", () => ui.act("dismiss"));
  return h("div.wb-activity", { "data-part": ui.name ?? "" },
    silent && h("div.wb-busy", { role: "status" }, UNANSWERED),
    busy && h("div.wb-busy", { role: "status" },
      h("span", {}, busy.total ? `${busy.label}: ${busy.done} of ${busy.total}` : `${busy.label}…`),
      h("div.wb-bar", { class: !busy.total && "endless" },
        h("div", { style: `width:${busy.total ? (100 * busy.done) / busy.total : 30}%` })),
      button("Stop", () => ui.act("stop"))),
    error && h("div.wb-error.bad", { role: "alert" }, h("span", {}, `⚠ ${error}`), dismiss()),
    warnings.length > 0 && h("div.wb-error.warn", { role: "alert" },
      h("span", {}, warnings.map((text) => h("p", {}, `△ ${text}`))), dismiss()));
}

/** The top and bottom of the part of the window in which an element can be seen. */
function windowOf(element) {
  let [top, bottom] = [0, innerHeight];
  for (let outer = element.parentElement; outer; outer = outer.parentElement) {
    if (outer.scrollHeight <= outer.clientHeight + 1 || getComputedStyle(outer).overflowY === "visible") continue;
    const box = outer.getBoundingClientRect();
    if (box.height) [top, bottom] = [Math.max(top, box.top), Math.min(bottom, box.bottom)];
  }
  return { top, bottom };
}

/** Where a control lies in its widget. The place is remembered, since a click may remove the control. */
function anchorOf(control, host) {
  let last = null;
  const place = () => {
    if (last && !control.isConnected) return last;
    const [own, frame] = [control.getBoundingClientRect(), host.getBoundingClientRect()];
    return (last = { left: own.left - frame.left, width: own.width, top: own.top - frame.top, bottom: own.bottom - frame.top });
  };
  place();
  return place;
}

/**
 * Put each bar under its anchor, or without one at the foot of what is in view. A new message
 * scrolls the notebook if it must; after that it stays in view as the notebook scrolls.
 */
function placeActivity(host, anchorFor) {
  let below = -Infinity;
  for (const bar of host.querySelectorAll(".wb-activity")) {
    const kinds = [...bar.children].map((message) => message.matches(".wb-error") ? message.textContent : "busy").join();
    const fresh = kinds !== bar.shown;
    bar.shown = kinds;
    if (!kinds) continue;
    const anchor = anchorFor(bar.dataset.part || null)?.();
    const [width, height] = [bar.offsetWidth, bar.offsetHeight];
    const beside = anchor && anchor.bottom - anchor.top < TALL;
    const left = beside ? anchor.left : (anchor ? anchor.left + anchor.width / 2 : host.clientWidth / 2) - width / 2;
    let top = beside ? anchor.bottom + GAP : (anchor?.bottom ?? host.clientHeight) - height - GAP;
    top = Math.max(top, below);
    bar.style.left = `${Math.max(GAP, Math.min(left, host.clientWidth - width - GAP))}px`;
    bar.style.top = `${top}px`;
    const lacking = top + height + GAP - host.clientHeight;
    if (lacking > 0) host.style.paddingBottom = `${lacking + (parseFloat(host.style.paddingBottom) || 0)}px`;
    if (fresh && beside) bar.scrollIntoView({ block: "nearest" });
    const [seen, origin] = [windowOf(host), host.getBoundingClientRect().top];
    top = Math.max(Math.min(top, seen.bottom - origin - height - GAP), seen.top - origin + GAP, below);
    bar.style.top = `${Math.max(GAP, Math.min(top, host.clientHeight - height - GAP))}px`;
    below = top + height + GAP;
  }
}
