// The pieces that every bench's Lab panel is built from.

function budgetMeters(ui) {
  const { budget, spent } = ui.state;
  const meter = (key, word) => {
    const [limit, left] = [budget[key], budget[key] - spent[key]];
    if (limit === null) return spent[key] > 0 && h("div.wb-meter", {}, `${plural(spent[key], word)} used`);
    return h("div.wb-meter", {}, h("span", {}, h("strong", {}, String(left)), ` of ${plural(limit, word)} left`),
      left > 0 && h("div.wb-bar", {}, h("div", { style: `width:${(100 * left) / limit}%` })));
  };
  return [meter("interventions", "intervention"), meter("samples", "row"), budgetRaiser(ui)];
}

function budgetRaiser(ui) {
  const limits = [["interventions", "Interventions in all"], ["samples", "Rows in all"]]
    .filter(([key]) => ui.state.budget[key] !== null);
  const show = (totals) => () => {
    ui.raising = totals;
    ui.redraw();
  };
  if (!limits.length || ui.state.finished) return false;
  if (!ui.raising) return button("Raise the budget", show({ ...ui.state.budget }), { class: "quiet" });
  const send = async () => {
    const typed = (text) => (/^\s*\d+\s*$/.test(text) ? Number(text) : text);
    const totals = Object.fromEntries(limits.map(([key]) => [key, typed(ui.raising[key])]));
    if ((await ui.act("raise_budget", totals)).ok) ui.raising = null;
  };
  return h("div.wb-raise", {}, form(send, h("div.wb-row", {},
    limits.map(([key, label]) => labelled(label, input(ui.raising, key, { inputmode: "numeric" }))),
    submitButton("Raise", !labIsIdle(ui)), button("Cancel", show(null)))));
}

const labIsIdle = (ui) => !ui.activity.busy && !ui.state.finished;

/** `draft.scientist` keeps the choice. */
function scientistControls(ui, draft) {
  draft.scientist ??= ui.state.scientists[0];
  return [
    h("div.wb-row", {},
      select(ui.state.scientists.map((name) => [name, name.replaceAll("_", " ")]), draft.scientist,
        (name) => (draft.scientist = name), { "aria-label": "Scientist" }),
      button("Take a step", () => ui.act("step", { scientist: draft.scientist }, ".wb-readings"), { disabled: !labIsIdle(ui) })),
    ui.state.declined && note(`The scientist “${ui.state.declined}” wants no more experiments.`),
  ];
}

function experimentLog(ui) {
  const row = ({ experiment, rows, by, why }, trial) => [
    String(trial + 1),
    button(experiment, () => ui.act("inspect", { trial }, ".wb-readings"), { class: "quiet", "aria-pressed": trial === ui.state.inspected }),
    String(rows), by, why,
  ];
  return ui.state.log.length > 0 && h("div.wb-section.wb-stack.wb-log", {}, heading("Lab notebook"),
    table(["#", "Experiment", "Rows", "By", "Why"], ui.state.log.map(row).reverse()));
}
