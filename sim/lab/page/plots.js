// The kinds of plot, as configurations of Chart.js. An axis is {title, unit, log}. It reaches at
// least `from` and `to`, or stops at `max`.

const PALETTE = ["#2f7ed8", "#e8791a", "#2a9d62", "#d6404e", "#8e62d0",
                 "#17a2b0", "#d45fa8", "#a6761d", "#7f8b99", "#8aa31c"];

// Past the palette, the golden angle keeps neighbours apart.
function colourOf(index) {
  if (index < PALETTE.length) return PALETTE[index];
  return `hsl(${Math.round(index * 137.508) % 360}, 62%, ${[42, 52, 60][index % 3]}%)`;
}

function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

// Chart.js would crowd a log axis with every digit of every decade. These are the ticks in each
// decade, by how many decades the axis spans.
const LOG_TICKS = [
  [2.5, [1]],
  [1, [1, 2, 5]],
  [0.5, [1, 1.5, 2, 3, 5, 7]],
  [0, [1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8]],
];

function placeLogTicks(scale) {
  const decades = Math.log10(scale.max / scale.min);
  const stride = Math.ceil(decades / 8);
  const [, multiples] = LOG_TICKS.find(([least]) => decades >= least);
  const ticks = [];
  for (let power = Math.floor(Math.log10(scale.min)); 10 ** power <= scale.max; power += stride) {
    ticks.push(...multiples.map((multiple) => ({value: Number(`${multiple}e${power}`)})));
  }
  scale.ticks = ticks.filter(({value}) => value >= scale.min && value <= scale.max);
}

// A log axis has a margin round its values, and spans at least a factor of two.
function logRange(axis, values) {
  const least = values.reduce((one, other) => Math.min(one, other), Infinity);
  const most = values.reduce((one, other) => Math.max(one, other), 0);
  if (least > most) return {};
  const margin = Math.max((most / least) ** 0.03, Math.sqrt(2 * least / most));
  const min = axis.from ? Math.min(axis.from, least) : least / margin;
  return {min, max: axis.max ?? Math.max(most * margin, 2 * min)};
}

function scaleOf(axis, values = []) {
  const scale = {
    type: axis.log ? "logarithmic" : "linear",
    title: {display: true, text: axis.log ? `${axis.title} (log scale)` : axis.title},
    ticks: {callback: (value) => axis.unit(value), maxRotation: 0, autoSkipPadding: 12},
  };
  if (axis.log) return {...scale, ...logRange(axis, values), afterBuildTicks: placeLogTicks};
  Object.assign(scale.ticks, {maxTicksLimit: 8, includeBounds: false});
  return {...scale, suggestedMin: axis.from, suggestedMax: axis.to, max: axis.max};
}

// Draws the confidence interval of each bar that has a `margin`.
const whiskers = {
  id: "whiskers",
  afterDatasetDraw({ctx, data, scales}, {index, meta}) {
    const place = (value) =>
      scales.x.getPixelForValue(Math.max(scales.x.min, Math.min(value, scales.x.max)));
    ctx.save();
    ctx.strokeStyle = themeColour("text");
    ctx.lineWidth = 1;
    data.datasets[index].data.forEach(({x, margin}, row) => {
      if (!margin) return;
      const [low, high, y] = [place(x - margin), place(x + margin), meta.data[row].y];
      ctx.stroke(new Path2D(`M ${low} ${y - 4} v 8 m 0 -4 H ${high} m 0 -4 v 8`));
    });
    ctx.restore();
  },
};

function withMargin(unit, value, margin) {
  return margin ? `${unit(value)} ± ${unit(margin)}` : unit(value);
}

function plot(type, data, height, options, describe, hasLegend) {
  const callbacks = {
    title: ([item]) => shortened(item.raw.label ?? item.dataset.label, 60),
    label: describe,
  };
  const legend = {display: hasLegend, position: "bottom", labels: {boxWidth: 22, boxHeight: 8}};
  return {
    height,
    config: {
      type,
      data,
      plugins: type === "bar" ? [whiskers] : [],
      options: {
        animation: false,
        maintainAspectRatio: false,
        plugins: {legend, tooltip: {callbacks}},
        ...options,
      },
    },
  };
}

// Each of `lines` is {label, colour, points}, and any options of a Chart.js dataset.
function linePlot(lines, x, y, {legend = false, ...style} = {}) {
  const datasets = lines.map(({colour, points, ...rest}) => ({
    data: points,
    borderColor: colour,
    backgroundColor: colour,
    borderWidth: lines.length > PALETTE.length ? 1.2 : 1.8,
    borderJoinStyle: "round",
    clip: 6,
    // A line of one point would be invisible.
    pointRadius: points.filter((point) => point.y !== null).length === 1 ? 3 : 0,
    ...style,
    ...rest,
  }));
  const points = lines.flatMap((line) => line.points);
  const scales = {
    x: scaleOf(x, points.map((point) => point.x)),
    y: scaleOf(y, points.map((point) => point.y)),
  };
  const describe = ({raw}) =>
    `${x.unit(raw.x)}: ${withMargin(y.unit, raw.y, raw.margin)}${raw.note ?? ""}`;
  const interaction = {mode: "nearest", intersect: false};
  return plot("line", {datasets}, legend ? 320 : 270, {scales, interaction}, describe, legend);
}

// A row for each group. Each of `layers` is {label, colour, estimates}; those with colours are
// stacked, and one without takes the groups' colours.
function barPlot(groups, layers, axis) {
  const stacked = layers[0].colour !== undefined;
  const datasets = layers.map(({label, colour, estimates}) => ({
    label,
    backgroundColor: colour ?? groups.map((group) => group.colour),
    maxBarThickness: 28,
    data: estimates.map((estimate, row) => ({
      x: estimate?.mean ?? null,
      y: String(row),
      margin: stacked ? null : estimate?.margin,
      label: groups[row].label,
    })),
  }));
  const reach = datasets[0].data.map((bar) => bar.x + (bar.margin ?? 0));
  function nameRow(row) {
    const {label, number} = groups[row];
    const room = Math.floor(this.chart.width / 20);
    const fits = groups.every((group) => group.label.length <= room);
    return fits ? label : `${number}: ${shortened(label, room - 4)}`;
  }
  const ticks = {autoSkip: false, callback: nameRow};
  const scales = {
    x: {...scaleOf({from: 0, to: Math.max(...reach), ...axis}), stacked},
    y: {type: "category", stacked, grid: {display: false}, ticks},
  };
  const describe = ({raw, dataset}) =>
    `${dataset.label}: ${withMargin(axis.unit, raw.x, raw.margin)}`;
  const height = (stacked ? 110 : 70) + groups.length * (groups.length > PALETTE.length ? 17 : 32);
  const labels = groups.map((_, row) => String(row));
  return plot("bar", {labels, datasets}, height, {indexAxis: "y", scales}, describe, stacked);
}

