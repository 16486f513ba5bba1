// The state of the page, the controls that change it, and what each change has to redo.

// readAddress() sets all but `dark`.
const state = {
  zoom: [], // the path to the box that fills the width; it outlasts a range that lacks its end
  range: null, // [first slot, slot after the last]
  search: "",
  reverse: false,
  hide: 0, // bits of meta.layers
  before: false, // a diff takes its widths from the earlier run
  table: false, // the panel is open even with no search and no selected function
  sort: null, // a key of COLUMNS
  backwards: false, // that column's order is turned round
  selected: null, // the function whose callers and callees are listed
  notice: "", // why the page differs from what its address asks for
  dark: history.state?.dark ?? matchMedia("(prefers-color-scheme: dark)").matches,
};

const updateWeights = remembered(() => weigh(state));
const rootFor = remembered(newRoot);

function updateModel() {
  const oldRoot = root;
  updateWeights(state.hide, `${state.range}`, state.before);
  root = rootFor(weights, state.reverse);
  zoomed = boxAlong(state.zoom);
  matches = findMatches(state.search.trim(), weights);
  if (root !== oldRoot) cursor = zoomed;
}

function whyEmpty() {
  if (state.range) return "No samples in this range.";
  if (!isDiff) return meta.empty[0];
  return (
    `${state.before ? "Before" : "After"}. ${meta.empty[+!state.before]}` +
    (root.other ? " Press b for the other run." : "")
  );
}

function drawControls() {
  const pressed = { reverse: state.reverse, before: state.before, table: isPanelOpen() };
  for (const [name, bit] of Object.entries(meta.layers))
    pressed[`hide-${name}`] = !!(state.hide & bit);
  for (const [id, is] of Object.entries(pressed)) $(id).setAttribute("aria-pressed", is);
  if ($("search").value !== state.search) $("search").value = state.search;
  $("panel").hidden = !isPanelOpen();
  $("empty").hidden = root.total > 0;
  setText("empty", whyEmpty());
  setText("notice", state.notice);
  setText("matched", describeMatches());
  const hasFigures = zoomed.depth || state.range || isDiff;
  setText("status-name", hasFigures ? `${nameOf(zoomed)}:` : "");
  setText(
    "status-figures",
    hasFigures
      ? figuresOf(zoomed)
      : root.total
        ? `${state.reverse ? "Callers" : "Callees"} are below. Click a frame to zoom.`
        : "",
  );
}

// All that depends on the size of the window.
function drawCanvases() {
  hovered = null;
  layOut();
  drawGraph();
  drawTimeline();
  updateAccessibleTree();
  showTipOfCursor();
}

function draw() {
  document.documentElement.classList.toggle("dark", state.dark);
  drawControls();
  drawLegend();
  drawPanel();
  if (hasTimeline) updateSliders();
  drawCanvases();
}

// Every change by the user goes through here. See writeAddress() for `gesture`.
function change(changes, gesture = null) {
  const [oldRoot, oldZoom] = [root, zoomed];
  Object.assign(state, { notice: "" }, changes);
  updateModel();
  if (root !== oldRoot) placeIndex = -1;
  if (zoomed !== oldZoom) cursor = zoomed;
  draw();
  if (zoomed !== oldZoom) scrollToZoom();
  writeAddress(gesture);
}

// Scrolls only if the zoomed box, or the first rows under it, are out of sight.
function scrollToZoom() {
  const { scrollTop, clientHeight } = $("scroller"),
    top = zoomed.depth * ROW;
  if (top < scrollTop || top + 3 * ROW > scrollTop + clientHeight)
    $("scroller").scrollTop = top - 2 * ROW;
}

const zoomTo = (box) => change({ zoom: pathOf(box) });

// The zoom stays on its frame, or moves to the caller that the frame is folded into.
function hideLayers(hide) {
  const place = placeOfBox(zoomed);
  state.hide = hide;
  updateModel();
  placeIndex = -1;
  change({ zoom: pathOfPlace(place) });
}

const presentLayers = frames.reduce((bits, frame) => bits | frame.layers, meta.hide);

// By the ids of their buttons.
const actions = {
  reverse: () => change({ reverse: !state.reverse, zoom: [] }),
  before: () => change({ before: isDiff && !state.before }),
  table: () =>
    change(isPanelOpen() ? { table: false, search: "", selected: null } : { table: true }),
  theme: () => change({ dark: !state.dark }),
  keys: () => $("help").showModal(),
  previous: () => stepToFunction(-1),
  next: () => stepToFunction(1),
  "previous-place": () => stepToPlace(-1),
  "next-place": () => stepToPlace(1),
  reset() {
    isCursorShown = false;
    cursor = root;
    change({ zoom: [], range: null, search: "", selected: null });
    $("scroller").focus();
    $("scroller").scrollTop = 0;
    if ($("scroller").matches(":focus-visible")) moveCursor(root, { withTip: false });
  },
};

function startSearch() {
  $("search").focus();
  $("search").select();
}

const KEYS = new Map(
  Object.entries({
    "/": startSearch,
    "?": actions.keys,
    Escape: actions.reset,
    r: actions.reverse,
    b: actions.before,
    e: showNextEvent,
    f: actions.table,
    t: actions.theme,
    n: actions.next,
    N: actions.previous,
    p: actions["next-place"],
    P: actions["previous-place"],
    h: () => hideLayers(state.hide ? 0 : presentLayers),
    Backspace: () => zoomTo(zoomed.parent ?? root),
  }),
);

function actionOfKey({ key, target, ctrlKey, metaKey, altKey, shiftKey, isComposing }) {
  if ($("help").open || altKey || isComposing) return null;
  if (ctrlKey || metaKey) return key === "f" ? startSearch : null; // the browser cannot search a canvas
  if (target !== $("search") || key === "Escape") return KEYS.get(key);
  return key === "Enter" ? actions[shiftKey ? "previous" : "next"] : null;
}

function listenToControls() {
  for (const [id, action] of Object.entries(actions)) $(id).onclick = action;
  for (const [name, bit] of Object.entries(meta.layers)) {
    $(`hide-${name}`).hidden = !(presentLayers & bit);
    $(`hide-${name}`).onclick = () => hideLayers(state.hide ^ bit);
  }
  $("layers").hidden = !presentLayers;
  $("before").hidden = !isDiff;
  $("search").oninput = () => {
    isCursorShown = false;
    change({ search: $("search").value, selected: null }, "typing");
  };
  document.addEventListener(
    "focusin",
    () => (lastGesture = lastGesture === "step" ? "step" : null),
  );
  document.onkeydown = (event) => {
    const action = actionOfKey(event);
    if (action) event.preventDefault();
    action?.();
  };
}

document.title = $("title").textContent = $("title").title = meta.title;
$("heading").classList.toggle("diff", isDiff);
setText("summary", meta.summary);
setText("filters", meta.filters);
listenToControls();
listenToEvents();
listenToGraph();
listenToCursor();
listenToTimeline();
listenToPanel();
readAddress();
addEventListener("hashchange", readAddress);
new ResizeObserver(drawCanvases).observe($("scroller"));
$("scroller").focus();
