// The causal Lab: controls on the left, the hypothesis on the right, results below.

function causalLab(ui) {
  const bounds = new Map(ui.state.bounds);
  const left = (ui.state.budget.samples ?? Infinity) - ui.state.spent.samples;
  const draft = { node: "", value: "", rows: Math.max(1, Math.min(20, Math.floor(left / 4))) };
  let confirming = false;

  function choose(node) {
    const [low, high] = bounds.get(node) ?? [];
    const keeps = draft.value !== "" && low <= draft.value && draft.value <= high;
    Object.assign(draft, { node, value: keeps ? draft.value : high ?? "" });
    ui.redraw();
  }

  const editor = graphEditor(ui.part("editor"), { embedded: true, onPick: (node) => bounds.has(node) && choose(node) });
  // Text that is no number goes to Python as it is, to be refused there in plain words.
  const read = (text) => (String(text).trim() !== "" && Number.isFinite(+text) ? +text : text);
  const run = () => ui.act("experiment", { node: draft.node, value: read(draft.value), rows: read(draft.rows) });

  function experimentForm() {
    const range = bounds.get(draft.node);
    const options = [["", "nothing"], ...bounds.keys()];
    return form(run, heading("1 · Experiment"),
      h("div.wb-row.fields", {},
        labelled("Set", select(options, draft.node, choose, { name: "node" })),
        labelled("to", input(draft, "value", { name: "value", inputmode: "decimal", disabled: !range })),
        labelled("Rows", input(draft, "rows", { name: "rows", inputmode: "numeric" }))),
      h("div.wb-row", {}, submitButton("Run", !labIsIdle(ui)),
        h("span.wb-note", {}, range ? `From ${number(range[0])} to ${number(range[1])}` : "Observes the baseline")));
  }

  function help() {
    const { hint, advice } = ui.state;
    const fill = () => {
      Object.assign(draft, { node: hint.node, value: hint.value ?? "", rows: hint.rows });
      ui.redraw();
    };
    const [controls, declined] = scientistControls(ui, draft);
    return [
      heading("Need help?"),
      h("div.wb-row", {}, button("Hint", () => ui.act("hint"), { disabled: !labIsIdle(ui) }), controls), declined,
      hint && h("div.wb-callout.info.wb-hint", {},
        h("div", {}, h("strong", {}, `${hint.experiment}, ${plural(hint.rows, "row")}`)),
        hint.why, " ", button("Fill it in", fill, { class: "quiet" })),
      advice && h("div.wb-row", {}, note(`“${advice.by}” proposes ${plural(advice.edges, "edge")}.`),
        button("Copy them", () => ui.act("adopt"), { class: "quiet" })),
    ];
  }

  function submission() {
    const confirm = (value) => () => {
      confirming = value;
      ui.redraw();
    };
    const submit = () => {
      confirming = false;
      ui.act("submit");
    };
    const disabled = !labIsIdle(ui);
    return [
      heading("2 · Draw the graph and submit"),
      confirming
        ? [note("This shows the truth and ends the game."),
          h("div.wb-row", {}, primary("Reveal the truth", submit, { disabled }), button("Not yet", confirm(false)))]
        : h("div.wb-row", {}, button("Submit the graph", ui.state.has_truth ? confirm(true) : submit, { disabled })),
    ];
  }

  function result() {
    const { score, result: { verdict, reason } } = ui.state;
    return [
      heading("Result"),
      score && [
        h("div.wb-callout", { class: score.shd ? "info" : "good" },
          h("strong", {}, score.shd ? `${plural(score.shd, "edit")} from the truth` : "✓ Exactly right"), ` (SHD ${score.shd})`),
        h("div.wb-score", {}, ["correct", "missing", "extra", "reversed"].map((fate) =>
          h("div.wb-tile", {}, h("strong", {}, String(score[fate])), fate))),
      ],
      h("p", {}, verdictBadge(verdict), " ", reason),
      !score && note("Your own system has no truth to reveal, so the evidence alone decides. You can go on."),
    ];
  }

  function readings() {
    const { panels, log, inspected } = ui.state;
    if (inspected === null) return note("Start by observing: those rows are the baseline that every intervention is shown against.");
    const shift = ({ set, shift: size, moved }) => {
      if (set) return "set";
      if (size === null) return "";
      return `${moved ? (size > 0 ? "▲ " : "▼ ") : ""}${size <= -0.05 ? "−" : "+"}${Math.abs(size).toFixed(1)} sd`;
    };
    const tile = (panel) => h("div.wb-tile", { class: [panel.moved && "moved", panel.set && "set"] },
      h("div.wb-shift", {}, h("strong", { title: panel.title }, panel.title), h("span.wb-note", {}, shift(panel))), stripPlot(panel));
    const key = !panels[0].strips[0].values.length ? "There is no baseline yet: observe some rows."
      : panels[0].strips.length > 1 ? "○ baseline   ◆ this experiment   ▲▼ moved (p < 0.01)" : "○ all observed rows";
    return [
      h("div.wb-row", {}, h("strong", {}, `Experiment ${inspected + 1}: ${log[inspected].experiment}`),
        h("span.wb-note.wb-push", { style: "white-space:pre-wrap" }, key)),
      h("div.wb-plots", {}, panels.map(tile)),
    ];
  }

  const section = (...children) => h("div.wb-section.wb-stack", {}, children);
  return () => [
    titleBar(ui, "Causal lab", budgetMeters(ui)),
    h("div.wb-bench", {},
      h("div.wb-controls", {},
        !ui.state.finished && [section(experimentForm()), section(help()), section(submission())],
        ui.state.result && section(result())),
      editor()),
    section(readings()), experimentLog(ui), activityBar(ui),
  ];
}
