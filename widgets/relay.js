// The relay: a prompt to copy, a box for the reply, and the turns so far.

function relay(ui) {
  const draft = { reply: "" };
  let shown = "new";

  async function send() {
    const { ok } = await ui.act("reply", { text: draft.reply });
    if (ok) draft.reply = "";
  }

  async function copy() {
    const box = ui.find(".wb-prompt");
    box.select(); // without leave to use the clipboard, Ctrl + C then does it
    await navigator.clipboard?.writeText(box.value).catch(() => {});
  }

  function exchange() {
    const { prompt, new: fresh } = ui.state;
    const choose = (key) => {
      shown = key;
      ui.redraw();
    };
    const value = fresh && shown === "new" ? fresh : prompt;
    const look = { rows: 14, wrap: "off", style: "font-family:monospace;white-space:pre" };
    return h("div.wb-section.wb-stack", {},
      !!fresh && tabs([["new", "What is new (same chat)"], ["all", "Whole prompt (new chat)"]], shown, choose),
      h("textarea.wb-prompt", { value, readonly: true, "aria-label": "Prompt", ...look }),
      h("div.wb-row", {}, button("Copy", copy), note("Paste this into the chat, and its reply below.")),
      form(send,
        labelled("Reply", input(draft, "reply", { rows: 5 }, "textarea")),
        h("div.wb-row", {}, submitButton("Send the reply", !!ui.activity.busy))));
  }

  return () => [
    titleBar(ui, "Relay", note(ui.state.summary)),
    ui.state.prompt ? exchange() : h("div.wb-section", {}, h("p.wb-callout", {}, ui.state.outcome)),
    ui.state.turns.length > 0 && h("div.wb-section", {}, table(["Turn", "Action", "Why"], ui.state.turns)),
    activityBar(ui),
  ];
}
