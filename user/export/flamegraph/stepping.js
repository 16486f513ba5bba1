// Takes the graph to a function: from row to row of the table, and from place to place of one.

const READABLE = 160; // pixels

let placeIndex = -1; // among placesOfSelected(); -1 until one is shown

const placesUnder = remembered((fn, _root) => placesOf(fn));
const placesOfSelected = () => placesUnder(state.selected, root);

// Selects a function, and zooms no further than makes its `index`th place wide enough to read.
function showFunction(fn, index) {
  state.selected = fn;
  const places = placesOfSelected();
  placeIndex = places.length ? (index + places.length) % places.length : -1;
  if (!places.length) return change({}, "step");
  const path = pathOfPlace(places[placeIndex]);
  if (!places[placeIndex].total) state.before = !state.before; // only the other run has it
  updateModel();
  const box = boxAlong(path),
    wanted = Math.min(READABLE / fullWidth, 0.5);
  const context = boxesTo(box).find((each) => box.total >= each.total * wanted);
  change({ zoom: pathOf(context) }, "step");
  moveCursor(box, { margin: 6, withTip: false });
  $(`row-${fn}`)?.scrollIntoView({ block: "nearest" });
}

function stepToFunction(step) {
  if (!isPanelOpen()) return;
  // A step moves the zoom, so an order by the zoom would change under it.
  const all = sortedRows(sortKey() === "zoom" ? "total" : sortKey());
  const index = all.findIndex(({ fn }) => fn === state.selected);
  if (all.length)
    showFunction(all.at((index < 0 ? Math.min(step, 0) : index + step) % all.length).fn, 0);
}

function stepToPlace(step) {
  if (state.selected !== null)
    showFunction(state.selected, placeIndex < 0 ? Math.min(step, 0) : placeIndex + step);
}
