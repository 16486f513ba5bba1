// Numbers and boxes as text.

const nameOf = ({ fn }) => functions[fn].name;
const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// With one decimal, and below 1% with two digits, so that no share reads as nothing.
function percent(part, whole) {
  const value = whole ? (100 * part) / whole : 0;
  if (!value) return "0%";
  return `${value.toFixed(Math.max(1, Math.min(20, 1 - Math.floor(Math.log10(Math.abs(value))))))}%`;
}

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const THREE_DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const number = (value) => (Math.abs(value) < 100 ? THREE_DIGITS : WHOLE).format(value);

// With enough decimals to tell apart two times that differ by `step`.
function duration(nanoseconds, step = Infinity) {
  const [size, unit] = [
    [1e9, "s"],
    [1e6, "ms"],
  ].find(([each]) => nanoseconds >= each) ?? [1e3, "µs"];
  const decimals = Math.max(2, Math.min(9, Math.ceil(Math.log10(size / step))));
  return nanoseconds ? `${+(nanoseconds / size).toFixed(decimals)} ${unit}` : "0 s";
}

// The same as size_text() in measure.c.
function byteSize(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  let unit = 0;
  for (; bytes >= 1024 && unit < units.length - 1; unit++) bytes /= 1024;
  return `${bytes.toFixed(unit && bytes < 99.95 ? 1 : 0)} ${units[unit]}`;
}

function amount(value) {
  if (meta.unit === "bytes") return byteSize(value);
  if (meta.unit === "throws" && !isDiff) return plural(value, "throw");
  if (meta.unit === "nanoseconds") return duration(value);
  if (meta.unit === "samples") return plural(value, "sample");
  return number(value) + (meta.unit.startsWith("%") ? "" : " ") + meta.unit;
}

const nameOfAll = () => (state.range ? "the range" : "all");
const shareOfAll = (weight) => `${percent(weight, root.total)} of ${nameOfAll()}`;

function figuresOf(box) {
  if (isDiff) return describeChange(box);
  const isInZoom = zoomed.depth && box.depth > zoomed.depth;
  return (
    `${amount(box.total)}, ${shareOfAll(box.total)}` +
    (isInZoom ? `, ${percent(box.total, zoomed.total)} of the zoom` : "") +
    (box.self && functions[box.fn].frame.kind !== CLASS ? `; self ${percent(box.self, root.total)}` : "")
  );
}

function fileAndModule(frame) {
  const { file, line, module } = meta.sources[frame.source];
  return [file && line ? `${file}:${line}` : file, module].filter(Boolean);
}

// The lines that follow a box's name and figures.
function detailsOf(box) {
  const kinds = kindsOf(box),
    [{ frame }] = kinds,
    lines = [];
  if (frame.kind !== GROUP) {
    const tiers = kinds.map(
      (each) =>
        KINDS[each.frame.kind].name +
        (kinds.length > 1 ? ` ${percent(each.weight, box.total)}` : ""),
    );
    const words = new Set([meta.sources[frame.source].language, ...tiers]);
    lines.push([...words].filter(Boolean).join(", "), ...fileAndModule(frame));
  }
  if (matchesBelow(box))
    lines.push(
      isDiff ? "Has matches below it" : `Matches below it: ${shareOfAll(matchesBelow(box))}`,
    );
  return lines;
}

// Strings among `content` become text nodes.
function element(tag, attributes, ...content) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...content);
  return made;
}

// A screen reader repeats a live region whenever it is written to.
function setText(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}
