// What the report shows. A chart's `plot` takes the groups to draw, and returns null if they have
// no data for it; `lacking` then says why.

const FEW_FLOWS = 10;
const CAUSES = [
  ["host", "Host", "#9c8f7a"],
  ["pcie", "PCIe", "#5f7f99"],
  ["cache_misses", "Cache misses", "#b79ac8"],
  ["nic", "NIC", "#7fb5a8"],
  ["pacer", "Pacer", "#e3c567"],
  ["wire", "Wire", "#aab4c0"],
  ["queues", "Queues", "#c9806a"],
  ["recovery", "Recovery", "#8a4a5e"],
];
const MARKS = ["circle", "crossRot", "triangle", "cross", "rect", "rectRot"];
const DASHES = [[], [7, 3], [2, 3], [9, 3, 2, 3]];

// A result has the figure `key` just if its release recorded what the chart needs.
function ifRecorded(key, reason) {
  return (groups) => groups.some((group) => group.estimates[key])
    ? reason : "These results come from an older release, which didn't record this.";
}
const ifMeasured = (reason) => ifRecorded("pfc_pause_ns", reason);
const ifPacerMeasured = (reason) => ifRecorded("scheduler_state_bytes", reason);

// Only a scenario's result has a timeline.
function ifSimulated(reason) {
  return (groups) => groups.some((group) => group.timeline)
    ? reason : ifMeasured("A run of live programs doesn't record this.")(groups);
}

// A line for each group that has points.
function groupLines(groups, pointsOf, x, y, style) {
  const lines = groups
    .map((group) => ({label: group.label, colour: group.colour, points: pointsOf(group)}))
    .filter(({points}) => points.some((point) => point.y !== null));
  return lines.length > 0 ? linePlot(lines, x, y, style) : null;
}

function slowdown(percentile) {
  const pointOf = ({bytes, flows, [percentile]: {mean, margin}}) =>
    ({x: Math.max(bytes, 1), y: mean, margin, flows, note: ` (${counted(flows, "flow")})`});
  const isThin = (point) => point?.flows < FEW_FLOWS;
  const style = {
    pointRadius: 3,
    pointBackgroundColor: ({raw, dataset}) =>
      isThin(raw) ? themeColour("card") : dataset.borderColor,
    segment: {borderDash: ({p0, p1}) => isThin(p0.raw) || isThin(p1.raw) ? [2, 4] : undefined},
  };
  return (groups) => groupLines(
    groups, (group) => group.slowdown.map(pointOf),
    {title: "Flow size", unit: units.bytes, log: true},
    {title: `Slowdown, ${percentile}`, unit: units.times, log: true, from: 1}, style);
}

// A log axis has no 0, so what is under 1 ns or 1 byte is drawn there.
function cumulative(key, title, unit, samples) {
  const pointsOf = ({[key]: points}) =>
    [...points.slice(0, 1).map(([value]) => [value, 0]), ...points]
      .map(([value, fraction]) => ({x: Math.max(value, 1), y: fraction}));
  return (groups) => groupLines(
    groups, pointsOf, {title, unit, log: true},
    {title: `${samples} at or below`, unit: units.percent, from: 0, max: 1}, {stepped: "before"});
}

function latencyTail(groups) {
  const pointsOf = ({latency_ns: points}) => points
    .map(([value], i) => ({x: Math.max(value, 1), y: 1 - (points[i - 1]?.[1] ?? 0)}))
    .filter(({y}) => y > 0);
  return groupLines(
    groups, pointsOf, {title: "Latency", unit: units.nanoseconds, log: true},
    {title: "Messages at or above", unit: units.percent, log: true, max: 1}, {stepped: "after"});
}

function samplesOf(timeline, series) {
  return series.map((y, i) => ({x: (i + 1) * timeline.interval_ns, y}));
}

function timeAxis(timelines) {
  const ends = timelines.map((timeline) => timeline.goodput_gbps.length * timeline.interval_ns);
  return {title: "Model time", unit: units.nanoseconds, from: 0, max: Math.max(...ends)};
}

function overTime(key, axis) {
  return (groups) => {
    const timed = groups.filter((group) => group.timeline);
    const timelines = timed.map((group) => group.timeline);
    if (!timelines.some((timeline) => timeline[key].some(Boolean))) return null;
    return groupLines(timed, ({timeline}) => samplesOf(timeline, timeline[key]),
                      timeAxis(timelines), {from: 0, ...axis}, {borderWidth: 1.2});
  };
}

// Shades and dashes tell the flows apart, since the colour stands for the group.
function flowRates([{timeline, colour}]) {
  const shades = [0, -0.35, 0.35, -0.18].map((shift) => Chart.helpers.color(colour).lighten(shift));
  const lines = timeline.flows.map((flow, i) => ({
    label: shortened(flow.name, 40),
    colour: shades[(i + Math.floor(i / 4)) % 4].hexString(),
    borderDash: DASHES[i % 4],
    points: samplesOf(timeline, flow.goodput_gbps),
  }));
  return linePlot(lines, timeAxis([timeline]), {title: "Goodput", unit: units.gbps, from: 0},
                  {legend: true, backgroundColor: "transparent"});
}

// Groups often agree here, and marks of one shape would hide each other.
function rateErrors(groups) {
  const pointStyle = ({datasetIndex}) => MARKS[datasetIndex % MARKS.length];
  return groupLines(
    groups, (group) => group.rate_errors.map(([x, y]) => ({x, y})),
    {title: "Rate limit", unit: units.gbps, log: true},
    {title: "Rate error", unit: units.percent, from: -1e-4, to: 1e-4},
    {showLine: false, pointRadius: 5, backgroundColor: "transparent", pointStyle});
}

function bars(key, axis) {
  return (groups) => {
    const estimates = groups.map((group) => group.estimates[key]);
    if (!estimates.some((estimate) => estimate?.mean)) return null;
    return barPlot(groups, [{label: axis.title, estimates}], axis);
  };
}

function breakdown(axis, asShares) {
  const meanOf = (group, cause) => group.breakdown_ns[cause]?.mean ?? 0;
  const totalOf = (group) => CAUSES.reduce((sum, [cause]) => sum + meanOf(group, cause), 0);
  return (groups) => {
    const layers = CAUSES
      .filter(([cause]) => groups.some((group) => meanOf(group, cause) > 0))
      .map(([cause, label, colour]) => ({
        label,
        colour,
        estimates: groups.map((group) => totalOf(group) > 0
          ? {mean: meanOf(group, cause) / (asShares ? totalOf(group) : 1)} : null),
      }));
    return layers.length > 0 ? barPlot(groups, layers, axis) : null;
  };
}

const SECTIONS = [
  ["Slowdown by flow size", [{
    id: "slowdown-p50",
    title: "Median slowdown",
    reading: "Completion time over the time alone on an idle path, so 1× is ideal. Each " +
             `point is a class of sizes, and is hollow if it has under ${FEW_FLOWS} flows.`,
    plot: slowdown("p50"),
    lacking: ifSimulated("No flow of a set size finished."),
  }, {
    id: "slowdown-p99",
    title: "99th percentile of slowdown",
    reading: "Queues raise the left end, and too little bandwidth the right. Where a run has " +
             "under 100 flows in a class, this is the worst of them.",
    plot: slowdown("p99"),
    lacking: ifSimulated("No flow of a set size finished."),
  }]],

  ["Latency", [{
    id: "latency",
    title: "Distribution of message latency",
    reading: "From post to completion, over all seeds. Further left is faster.",
    plot: cumulative("latency_ns", "Latency", units.nanoseconds, "Messages"),
    lacking: ifMeasured("No message completed after the warm-up."),
  }, {
    id: "latency-tail",
    title: "Tail of message latency",
    reading: "The same messages, with the slowest magnified. A line crosses 1% at its p99.",
    plot: latencyTail,
    lacking: ifMeasured("No message completed after the warm-up."),
  }]],

  ["Rate and queue over time", [{
    id: "goodput",
    title: "Goodput of all flows",
    reading: "Payload delivered, in each group's first run. Dips are capacity left unused.",
    plot: overTime("goodput_gbps", {title: "Goodput", unit: units.gbps}),
    lacking: ifSimulated("Nothing was delivered."),
  }, {
    id: "queue",
    title: "Longest queue",
    reading: "The fullest switch port, in each group's first run. A plateau is a standing queue.",
    plot: overTime("longest_queue_bytes", {title: "Queue length", unit: units.bytes}),
    lacking: ifSimulated("No queue formed in any switch."),
  }, {
    id: "flow-rates",
    title: "Goodput of each flow",
    reading: "In one group's first run. Flows that share a bottleneck fairly settle at one level.",
    oneGroupOf: (group) => group.timeline?.flows.length > 0,
    plot: flowRates,
    lacking: ifSimulated("Only a scenario of at most 16 flows records the rate of each."),
  }]],

  ["Packet gaps and burstiness", [{
    id: "gaps",
    title: "Gaps between a flow's packets",
    reading: "Even pacing makes one steep step for each rate. Bursts add shorter gaps.",
    plot: cumulative("gap_ns", "Gap", units.nanoseconds, "Gaps"),
    lacking: ifPacerMeasured("No flow sent two packets after the warm-up."),
  }, {
    id: "trains",
    title: "Packet trains",
    reading: "What a flow sent back to back. Further left is smoother, and easier on buffers.",
    plot: cumulative("train_bytes", "Train size", units.bytes, "Trains"),
    lacking: ifPacerMeasured("No flow sent data after the warm-up."),
  }, {
    id: "lateness",
    title: "Lateness of paced packets",
    reading: "How long after its ideal time each packet left. One on time is drawn at 1 ns.",
    plot: cumulative("lateness_ns", "Lateness", units.nanoseconds, "Packets"),
    lacking: ifPacerMeasured("No flow was paced."),
  }, {
    id: "rate-error",
    title: "Rate error against the limit",
    reading: "Below 0% a flow fell short. Of flows with like limits, the two extremes are drawn.",
    plot: rateErrors,
    lacking: ifPacerMeasured("No flow had a rate limit to be measured against."),
  }]],

  ["Fairness", [{
    id: "fairness",
    title: "Jain's index after the warm-up",
    reading: "1 means equal rates, and 1/n that one of n flows took all. Whiskers: 95% intervals.",
    plot: bars("fairness", {title: "Jain's index", unit: units.plain, max: 1}),
    lacking: ifSimulated("No two flows ran together."),
  }, {
    id: "fairness-over-time",
    title: "Jain's index over time",
    reading: "Of the flows active at the time, in each group's first run. A climb is convergence.",
    plot: overTime("fairness", {title: "Jain's index", unit: units.plain, max: 1}),
    lacking: ifSimulated("No two flows ran together."),
  }]],

  ["PFC pauses", [{
    id: "pause-time",
    title: "Pause time",
    reading: "Summed over links. A pause also stops flows that didn't cause it, so less is better.",
    plot: bars("pfc_pause_ns", {title: "Time paused", unit: units.nanoseconds}),
    lacking: ifMeasured("No link was paused."),
  }, {
    id: "paused-links",
    title: "Paused links over time",
    reading: "The mean number, in each group's first run. It grows as congestion spreads upstream.",
    plot: overTime("paused_links", {title: "Links paused", unit: units.plain}),
    lacking: ifSimulated("No link was paused in any group's first run."),
  }]],

  ["Contexts", [{
    id: "context-state",
    title: "Context state",
    reading: "The most that one NIC held at once, for its QPs, jetties and channels.",
    plot: bars("context_state_bytes", {title: "State", unit: units.bytes}),
    lacking: ifRecorded("context_state_bytes", "No NIC had a queue."),
  }, {
    id: "context-misses",
    title: "Context cache misses",
    reading: "Summed over NICs. They soar once the contexts in use outgrow the cache.",
    plot: bars("context_cache_misses", {title: "Misses", unit: units.plain}),
    lacking: ifRecorded("context_cache_misses", "Nothing missed."),
  }]],

  ["Where latency went", [{
    id: "breakdown",
    title: "Mean latency by cause",
    reading: "Each moment of a message is put down to one cause, so a bar is the mean latency.",
    plot: breakdown({title: "Mean latency", unit: units.nanoseconds}, false),
    lacking: "No message completed after the warm-up.",
  }, {
    id: "breakdown-shares",
    title: "Each cause's share",
    reading: "The same bars at equal length. The widest part is the one to work on.",
    plot: breakdown({title: "Share of latency", unit: units.percent, max: 1}, true),
    lacking: "No message completed after the warm-up.",
  }]],
];

