// The panel beside the graph: a table of all functions or of a search's matches, and the callers
// and callees of the one that is selected.

const ROWS_AT_A_TIME = 100;
let rowLimit = ROWS_AT_A_TIME;

const shareColumn = (title, hint, value, whole = () => root.total) => ({
  title,
  hint,
  value,
  text: (row) => percent(value(row), whole()),
});
const runColumn = (title, run) => ({
  title,
  hint: "With its callees",
  value: (row) => beforeAndAfter(row)[run],
  text: (row) => number(beforeAndAfter(row)[run]),
});
// A change ranks by its size in either direction, and noise after every true change.
const changeColumn = (title, hint, sumsOf) => ({
  title,
  hint,
  value: (row) => (isNoise(sumsOf(row)) ? 0 : Math.abs(growth(sumsOf(row)))),
  text(row) {
    const change = growth(sumsOf(row));
    return isNoise(sumsOf(row)) ? "~" : (change > 0 ? "+" : "") + number(change);
  },
});

// By the names that the address has for them. Each sorts by `value`, the largest first.
const COLUMNS = new Map(
  Object.entries({
    name: { title: "Function", hint: "Sort by name", value: (row) => -row.fn },
    ...(isDiff
      ? {
          before: runColumn("Before", 0),
          after: runColumn("After", 1),
          total: changeColumn("Change", "With its callees", (row) => row),
          self: changeColumn("Self", "The change in the function itself", (row) => row.own),
        }
      : {
          self: shareColumn("Self", "In the function itself", (row) => row.own.total),
          total: shareColumn("Total", "With its callees", (row) => row.total),
          zoom: shareColumn(
            "Of zoom",
            "With its callees, as a share of the zoom",
            (row) => totalsWithin(zoomed)[row.fn],
            () => zoomed.total,
          ),
        }),
  }),
);

const isPanelOpen = () => state.table || !!matches || state.selected !== null;
const hasColumn = (key) => COLUMNS.has(key) && (key !== "zoom" || zoomed.depth > 0);
const sortKey = () => (hasColumn(state.sort) ? state.sort : matches || isDiff ? "total" : "self");
const isBackwards = () => hasColumn(state.sort) && state.backwards;

const sortRows = remembered((weights, matches, key, backwards, _zoomed) => {
  const { value } = COLUMNS.get(key);
  return functionRows(weights)
    .filter(({ fn }) => (matches ? matches.found[fn] : functions[fn].frame.kind !== GROUP))
    .map((row) => ({ row, value: value(row) * (backwards ? -1 : 1) }))
    .sort((a, b) => b.value - a.value || b.row.total - a.row.total)
    .map(({ row }) => row);
});

const sortedRows = (key = sortKey()) =>
  sortRows(weights, matches, key, isBackwards(), key === "zoom" && zoomed);

// The end of a name says most, so in a narrow cell its packages give way first.
function functionButton(row, list) {
  const name = nameOf(row),
    [prefix] = name.match(/^(?:[a-z_]\w*\.)+(?=[A-Z])|/);
  const attributes = { id: `${list}-${row.fn}`, "aria-label": name, title: name, tabindex: -1 };
  const button = element(
    "button",
    attributes,
    element("span", { class: "package" }, prefix),
    element("span", {}, name.slice(prefix.length)),
  );
  button.onclick = () => showFunction(row.fn, row.fn === state.selected ? placeIndex + 1 : 0);
  return button;
}

function headingCell(key) {
  const { title, hint } = COLUMNS.get(key),
    isSorted = key === sortKey();
  const button = element("button", { id: `sort-${key}`, title: hint }, title);
  const order = (key === "name") === isBackwards() ? "descending" : "ascending";
  button.onclick = () => change({ sort: key, backwards: isSorted && !isBackwards() });
  return element("th", { scope: "col", "aria-sort": isSorted ? order : "none" }, button);
}

function tableRow(row, keys) {
  const cells = keys.slice(1).map((key) => element("td", {}, COLUMNS.get(key).text(row)));
  return element(
    "tr",
    { "aria-current": row.fn === state.selected },
    element("th", { scope: "row" }, functionButton(row, "row")),
    ...cells,
  );
}

function drawTable() {
  const all = sortedRows(),
    keys = [...COLUMNS.keys()].filter(hasColumn);
  const index = all.findIndex(({ fn }) => fn === state.selected);
  const listed = all.filter((_, at) => at < rowLimit || at === index);
  const count = plural(all.length, matches ? "matching function" : "function");
  const unit = isDiff ? `in ${meta.unit}; ~ is noise` : `shares of ${nameOfAll()}`;
  setText("count", `${index < 0 ? "" : `${index + 1} of `}${count}, ${unit}`);
  $("columns").replaceChildren(...keys.map(headingCell));
  $("rows").replaceChildren(...listed.map((row) => tableRow(row, keys)));
  $("more").hidden = all.length <= rowLimit;
  $("previous").disabled = $("next").disabled = !all.length;
}

function drawNeighbours(id, neighbours) {
  const size = (row) => (isDiff ? Math.max(...beforeAndAfter(row)) : row.total);
  const text = (row) =>
    isDiff ? beforeAndAfter(row).map(number).join(" → ") : percent(row.total, root.total);
  const items = neighbours
    .sort((a, b) => size(b) - size(a))
    .slice(0, rowLimit)
    .map((row) => element("li", {}, functionButton(row, id), element("span", {}, text(row))));
  if (neighbours.length > rowLimit) {
    const more = element(
      "button",
      { id: `${id}-more`, tabindex: -1 },
      `${neighbours.length - rowLimit} more…`,
    );
    more.onclick = showMoreRows;
    items.push(element("li", {}, more));
  }
  $(id).replaceChildren(
    ...(items.length ? items : [element("li", {}, element("span", {}, "None"))]),
  );
}

function drawSelected() {
  $("selected").hidden = state.selected === null;
  if (state.selected === null) return;
  const { name, frame } = functions[state.selected],
    places = placesOfSelected();
  const place = places[placeIndex],
    source = fileAndModule(frame);
  const { callers, callees } = neighboursOf(state.selected, weights);
  setText("selected-name", name);
  setText(
    "selected-source",
    source.map((path) => path.replace(/^.+(?=(\/[^/]+){3}$)/, "…")).join(", "),
  );
  $("selected-source").title = source.join("\n");
  setText(
    "place",
    !place
      ? `${plural(places.length, "place")} in the graph`
      : `Place ${placeIndex + 1} of ${places.length}: ${isDiff ? describeChange(place) : shareOfAll(place.total)}`,
  );
  $("previous-place").disabled = $("next-place").disabled = !places.length;
  drawNeighbours("callers", callers);
  drawNeighbours("callees", callees);
}

// Each list is one stop for Tab, and the arrow keys move within it.
const FUNCTION_LISTS = ["rows", "callers", "callees"];

function drawPanel() {
  const focused = $("panel").contains(document.activeElement) && document.activeElement.id;
  if (isPanelOpen()) {
    drawTable();
    drawSelected();
  }
  for (const id of FUNCTION_LISTS) {
    const stop = $(id).querySelector("[aria-current=true] button") ?? $(id).querySelector("button");
    if (stop) stop.tabIndex = 0;
  }
  if (focused)
    (isPanelOpen() ? ($(focused) ?? $("selected-name")) : $("scroller")).focus({
      preventScroll: true,
    });
}

function showMoreRows() {
  rowLimit *= 3;
  drawPanel();
}

function onListKey(event) {
  const buttons = [...event.currentTarget.querySelectorAll("button")],
    at = buttons.indexOf(event.target);
  const to = { ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: buttons.length - 1 }[event.key];
  if (to === undefined) return;
  event.preventDefault();
  if (!buttons[to]) return;
  buttons.forEach((button, index) => (button.tabIndex = index === to ? 0 : -1));
  buttons[to].focus();
}

function listenToPanel() {
  for (const id of FUNCTION_LISTS) $(id).onkeydown = onListKey;
  $("more").onclick = showMoreRows;
}
