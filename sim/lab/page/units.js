// Numbers and labels as people read them. Each unit is a function from a value to its text.

function digits(value) {
  return String(Number(value.toPrecision(4)));
}

// The names go up in steps of 1,000, from one whose size is `smallest`.
function scaledUnit(smallest, names) {
  return (value) => {
    if (value === 0) return "0";
    const steps = Math.floor(Math.log10(Math.abs(value) / smallest) / 3 + 1e-9);
    const step = Math.max(0, Math.min(steps, names.length - 1));
    return `${digits(value / smallest / 1000 ** step)} ${names[step]}`;
  };
}

const units = {
  nanoseconds: scaledUnit(1, ["ns", "µs", "ms", "s"]),
  bytes: scaledUnit(1, ["B", "kB", "MB", "GB", "TB"]),
  gbps: scaledUnit(1e-6, ["kb/s", "Mb/s", "Gb/s", "Tb/s"]),
  percent: (fraction) => `${digits(100 * fraction)}%`,
  times: (value) => `${digits(value)}×`,
  plain: digits,
};

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

// Keeps both ends, since that is where labels tend to differ.
function shortened(text, length) {
  const letters = [...text];
  if (letters.length <= length) return text;
  const half = Math.floor((length - 1) / 2);
  return `${letters.slice(0, half).join("")}…${letters.slice(-half).join("")}`;
}

// Long texts, such as paths, lose most of the beginning and the end that they all share.
function distinctParts(texts) {
  const CONTEXT = 9;
  if (new Set(texts).size < 2 || texts.every((text) => text.length <= 30)) return texts;
  const all = texts.map((text) => [...text]);
  const shortest = Math.min(...all.map((letters) => letters.length));
  const agreeAt = (place) => all.every((letters) => letters.at(place) === all[0].at(place));
  let [head, tail] = [0, 0];
  while (head < shortest && agreeAt(head)) ++head;
  while (head + tail < shortest && agreeAt(-1 - tail)) ++tail;
  [head, tail] = [head, tail].map((shared) => shared > CONTEXT + 1 ? shared - CONTEXT : 0);
  return all.map((letters) =>
    (head ? "…" : "") + letters.slice(head, letters.length - tail).join("") + (tail ? "…" : ""));
}

