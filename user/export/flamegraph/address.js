// Keeps the state in the address, after "#". It holds names and seconds rather than this page's
// own numbers, so a link still works when the page is made again. What it cannot use, it ignores.

let lastGesture = null;
let retry; // a timer
let currentAddress = null; // the one that the state was last read from or written to

const layerNames = (bits) => Object.keys(meta.layers).filter((name) => bits & meta.layers[name]);
const layerBits = (names) =>
  Object.entries(meta.layers).reduce(
    (bits, [name, bit]) => (names.includes(name) ? bits | bit : bits),
    0,
  );
const keyText = (key) => (key >>> 0).toString(36);
const secondsText = (slot) =>
  +(timeOfSlot(slot) / 1e9).toFixed(Math.max(0, Math.ceil(Math.log10(1e11 / slotLength))));

function addressOfState() {
  const fields = {
    zoom: zoomed.depth && nameOf(zoomed),
    path: zoomed.depth && keyText(keyOfPath(pathOf(zoomed))),
    from: state.range && `${secondsText(state.range[0])}`,
    to: state.range && `${secondsText(state.range[1])}`,
    search: state.search,
    reverse: state.reverse !== meta.reverse && `${+state.reverse}`,
    hide: state.hide !== meta.hide && (layerNames(state.hide).join() || "none"),
    before: +state.before,
    table: +state.table,
    sort: state.sort && (state.backwards ? "-" : "") + state.sort,
    function: state.selected !== null && functions[state.selected].name,
    event: shownEvent && eventNames[shownEvent],
  };
  return `#${new URLSearchParams(Object.entries(fields).filter(([, value]) => value))}`;
}

// Changes of one `gesture` in a row, such as the letters of a search, are one step for Back.
function writeAddress(gesture) {
  const address = addressOfState();
  clearTimeout(retry);
  if (address === currentAddress) return;
  try {
    const method = gesture && gesture === lastGesture ? "replaceState" : "pushState";
    history[method](null, "", location.href.split("#")[0] + address);
  } catch {
    // Browsers refuse many changes in a row, as from a key that is held down. Not all throw.
  }
  if ((location.hash || "#") === address) [currentAddress, lastGesture] = [address, gesture];
  else retry = setTimeout(writeAddress, 1000, gesture);
}

function rangeInAddress(fields) {
  const slotOf = (name, otherwise) => {
    const slot = (parseFloat(fields.get(name)) * 1e9 - meta.start) / slotLength;
    return Number.isNaN(slot) ? otherwise : Math.max(0, Math.min(meta.slots, slot));
  };
  if (!hasTimeline) return { range: null, notice: "" };
  const from = slotOf("from", 0),
    to = slotOf("to", meta.slots);
  if (from >= to) return { range: null, notice: "The link's range of time is not on this page." };
  const first = Math.min(Math.round(from), meta.slots - 1);
  return { range: rangeOf(first, Math.max(Math.round(to), first + 1)), notice: "" };
}

// A process may have the name of a function, and then comes second.
const functionsNamed = (name) =>
  functions.flatMap((each, fn) => (fn && each.name === name ? [fn] : []));

// Where the path is missing or outdated, the function's largest place stands in for it.
function zoomInAddress(fields) {
  const places = functionsNamed(fields.get("zoom"))
    .flatMap((fn) => placesOf(fn, true))
    .filter((place) => place.total);
  const exact = places.find(({ key }) => keyText(key) === fields.get("path"));
  const notice =
    !fields.get("zoom") || exact || (places.length && !fields.has("path"))
      ? ""
      : places.length
        ? "The link's frame has other callers here, so this is its largest place."
        : `The link zooms to ${fields.get("zoom")}, which has no samples here.`;
  return {
    zoom: places.length ? pathOfPlace(exact ?? places[0]) : [],
    notice: `${state.notice} ${notice}`.trim(),
  };
}

function readAddress() {
  if (eventInAddress() !== shownEvent) return loadEventInAddress();
  const fields = new URLSearchParams(location.hash.slice(1));
  const flag = (name, otherwise) => (fields.has(name) ? fields.get(name) === "1" : otherwise);
  const hidden = fields.get("hide")?.split(","),
    sort = fields.get("sort") ?? "";
  const column = COLUMNS.has(sort.replace(/^-/, "")) ? sort.replace(/^-/, "") : null;
  Object.assign(state, {
    ...rangeInAddress(fields),
    search: fields.get("search") ?? "",
    reverse: flag("reverse", meta.reverse),
    hide: hidden ? layerBits(hidden) : meta.hide,
    before: isDiff && flag("before", false),
    table: flag("table", false),
    sort: column,
    backwards: !!column && sort !== column,
    selected: functionsNamed(fields.get("function"))[0] ?? null,
    zoom: [],
  });
  updateModel();
  Object.assign(state, zoomInAddress(fields));
  updateModel();
  currentAddress = addressOfState();
  lastGesture = null;
  placeIndex = -1;
  cursor = zoomed;
  isCursorShown = false;
  draw();
  scrollToZoom();
}
