// Builds the page from the study. Users' text enters it only through `element`, as text nodes.

const MOST_COLUMNS = 13;  // Of figures, in a table that fits a laptop's window.

const study = JSON.parse(document.getElementById("study").textContent);
const lastPartOf = (key) => key.slice(key.lastIndexOf(".") + 1);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const briefValues =
  study.keys.map((_, i) => distinctParts(study.groups.map(({values}) => values[i])));

// A word such as "dcqcn" speaks for itself, but "0.5" or "true" needs its key.
function labelOf(values) {
  const ends = study.keys.map(lastPartOf);
  const parts = values.map((value, i) => {
    if (!/^([-\d.(]|true$|false$|auto$|$)/.test(value)) return value;
    const isUnique = ends.indexOf(ends[i]) === ends.lastIndexOf(ends[i]);
    return `${isUnique ? ends[i] : study.keys[i]}=${value}`;
  });
  return parts.join(", ") || "All runs";
}

const groups = study.groups.map((group, index) => ({
  ...group,
  number: index + 1,
  label: labelOf(briefValues.map((values) => values[index])),
  colour: colourOf(index),
  estimates: Object.fromEntries(study.columns.map(({key, cells}) => [key, cells[index].estimate])),
  hasResults: group.runs.some((run) => run.outcome !== "failed"),
  shown: true,
}));
const drawable = groups.filter((group) => group.hasResults);

function swatchOf(group) {
  return element("span", {className: "swatch", style: `background: ${group.colour}`}, group.number);
}

function textCell(tag, ...content) {
  return element(tag, {}, element("div", {className: "label"}, ...content));
}

function fillTable(table, headings, rows) {
  table.append(element("thead", {}, element("tr", {}, ...headings)),
               element("tbody", {}, ...rows.map((cells) => element("tr", {}, ...cells))));
}

function showHeader() {
  const runs = groups.reduce((sum, group) => sum + group.runs.length, 0);
  const varied = study.keys.length > 0 ? `, by ${study.keys.join(", ")}` : "";
  if (study.title) document.title = document.getElementById("title").textContent = study.title;
  document.getElementById("subtitle").textContent =
    `${counted(runs, "run")} in ${counted(groups.length, "group")}${varied} · ` +
    `fauxnic ${study.version}`;
}

// In three lines, so that the names of all columns stand level.
function headingOf(className, above, name, below = "") {
  return element("th", {className}, above, element("div", {}, name),
                 element("small", {}, below || "\u00a0"));
}

function comparisonTable(columns, withOutcomes) {
  const keyHeadings = study.keys.map((key) => headingOf(
    "", element("small", {}, key.slice(0, key.lastIndexOf(".") + 1)), lastPartOf(key)));
  const outcomeHeadings = ["runs", "outcome"].map((name) => headingOf("", "", name));
  const figureHeadings = columns.map(({name, detail, unit}) =>
    headingOf("number", detail && name, detail || name, unit.replace("us", "µs")));
  const outcomeCells = ({runs, outcome}) => [
    element("td", {}, runs.length),
    element("td", {className: outcome === "complete" ? "" : "bad"}, outcome),
  ];
  const hasMargins = columns.some(({cells}) => cells.some((cell) => cell.margin));
  const figureCell = ({mean, margin, partial}) => element(
    "td", {className: "number"}, partial ? `${mean}*` : mean,
    element("small", {}, margin ? `±${margin}` : hasMargins ? "\u00a0" : ""));

  const table = element("table", {});
  fillTable(
    table,
    [element("th", {}), ...keyHeadings, ...(withOutcomes ? outcomeHeadings : []),
     ...figureHeadings],
    groups.map((group, row) => [
      element("th", {}, swatchOf(group)),
      ...group.values.map((value) => textCell("td", value)),
      ...(withOutcomes ? outcomeCells(group) : []),
      ...columns.map(({cells}) => figureCell(cells[row])),
    ]));
  return element("div", {className: "scrolls card"}, table);
}

function showComparison() {
  const isShown = (column) => !column.all_zero || column.key === "flows_finished";
  const nameOf = ({name, detail}) => `${name} ${detail}`.trim();
  const columns = study.columns.filter(isShown);
  const half = Math.floor(columns.length / 2);
  const parts =
    columns.length > MOST_COLUMNS ? [columns.slice(0, half), columns.slice(half)] : [columns];
  document.getElementById("comparison")
    .append(...parts.map((part, i) => comparisonTable(part, i === 0)));

  const cells = columns.flatMap((column) => column.cells);
  const zeros = study.columns.filter((column) => !isShown(column)).map(nameOf);
  document.getElementById("table-notes").textContent = [
    groups.some((group) => group.runs.length > 1)
      ? "Means over seeds. ± gives the 95% confidence interval, where the runs differ."
      : "Each group is one run, so there are no confidence intervals.",
    cells.some((cell) => cell.partial) ? "* leaves out runs that lack the figure." : "",
    zeros.length > 0 ? `Zero throughout: ${zeros.join(", ")}.` : "",
  ].join(" ");
}

function showRuns() {
  const runs = groups.flatMap((group) => group.runs.map((run) => ({...run, group})));
  for (const {group, seed, error} of runs.filter((run) => run.outcome === "failed")) {
    document.getElementById("failures")
      .append(element("li", {}, `${group.label}, seed ${seed}, failed: ${error}`));
  }
  fillTable(
    document.querySelector("#runs table"),
    ["", "group", "seed", "outcome", "digest", "result"].map((name) => element("th", {}, name)),
    runs.map(({group, seed, outcome, digest, file}) => [
      element("th", {}, swatchOf(group)),
      ...[group.label, seed, outcome, digest, file].map((text) => textCell("td", text)),
    ]));
}

function showDifferences() {
  const {count, rows} = study.differences;
  const details = document.getElementById("differences");
  details.hidden = count === 0;
  details.querySelector("summary")
    .append(count > rows.length ? ` (the first ${rows.length} of ${count})` : ` (${count})`);
  fillTable(
    details.querySelector("table"),
    [element("th", {}, "setting"), ...groups.map((group) => element("th", {}, swatchOf(group)))],
    rows.map(({key, values}) => [key, ...values].map((text) => textCell("td", text))));
}

// Returns a function that draws the chart, as often as it is called.
function addFigure(parent, chart) {
  const sentence = element("p", {});
  const choice = element("select", {ariaLabel: "Group", hidden: true});
  const canvas = element("canvas", {role: "img", ariaLabel: chart.title});
  const frame = element("div", {className: "plot"}, canvas);
  const figure = element(
    "figure", {id: chart.id, className: chart.oneGroupOf ? "card wide" : "card"},
    element("figcaption", {}, element("h3", {}, chart.title), sentence, choice), frame);
  parent.append(figure);

  function chooseAmong(candidates) {
    const chosen = candidates.find(({number}) => number === Number(choice.value)) ?? candidates[0];
    choice.replaceChildren(...candidates.map((group) => element(
      "option", {value: group.number, selected: group === chosen}, shortened(group.label, 80))));
    choice.hidden = !chosen || groups.length === 1;
    return chosen ? [chosen] : [];
  }

  function whyEmpty(shown) {
    if (drawable.length === 0) return "No run has a result.";
    if (shown.length === 0) return "No group is selected.";
    return typeof chart.lacking === "function" ? chart.lacking(shown) : chart.lacking;
  }

  function draw() {
    const shown = drawable.filter((group) => group.shown);
    const subjects = chart.oneGroupOf ? chooseAmong(shown.filter(chart.oneGroupOf)) : shown;
    const made = subjects.length > 0 ? chart.plot(subjects) : null;
    Chart.getChart(canvas)?.destroy();
    sentence.textContent = made ? chart.reading : whyEmpty(shown);
    figure.classList.toggle("empty", !made);
    frame.hidden = !made;
    if (!made) return;
    frame.style.minHeight = `${made.height}px`;
    new Chart(canvas, made.config);
  }
  choice.onchange = draw;
  return draw;
}

// Returns a function that draws them all.
function addCharts() {
  const figures = SECTIONS.flatMap(([title, charts]) => {
    const grid = element("div", {className: "figures"});
    document.getElementById("charts")
      .append(element("section", {}, element("h2", {}, title), grid));
    return charts.map((chart) => addFigure(grid, chart));
  });
  return () => {
    Chart.defaults.color = themeColour("muted");
    Chart.defaults.borderColor = themeColour("rule");
    Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
    Chart.defaults.font.size = 11;
    for (const draw of figures) draw();
  };
}

function showLegend(drawCharts) {
  const legend = document.getElementById("legend");
  legend.hidden = drawable.length < 2;
  const buttons = drawable.map((group) => element(
    "button", {title: group.label, ariaPressed: "true", onclick: () => toggle(group)},
    swatchOf(group), shortened(group.label, 60)));

  function show(isShown) {
    drawable.map(isShown).forEach((shown, i) => {
      drawable[i].shown = shown;
      buttons[i].ariaPressed = String(shown);
    });
    drawCharts();
  }
  const toggle = (chosen) => show((group) => group.shown !== (group === chosen));

  legend.append("Draw:", element("button", {onclick: () => show(() => true)}, "All"),
                element("button", {onclick: () => show(() => false)}, "None"), ...buttons);
}

showHeader();
showComparison();
showRuns();
showDifferences();
const drawCharts = addCharts();
showLegend(drawCharts);
drawCharts();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawCharts);
