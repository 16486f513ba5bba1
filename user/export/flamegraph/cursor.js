// The graph for the keyboard and for screen readers: a cursor that can visit every box, and a tree
// of invisible elements over the canvas. The tree has the widest boxes and those around the
// cursor, so its size does not grow with the profile.

const WIDEST_IN_TREE = 250;
const NEAR_CURSOR = 25; // callers, callees, and siblings on each side

let cursor; // a box in the zoom, or on the way to it
let isCursorShown = false;
let hasCursorTip = false; // not where the panel put the cursor, since that tells the same
let itemCount = 0;

const widestBoxes = remembered((rows) =>
  rows
    .slice(Math.max(0, zoomed.depth - NEAR_CURSOR))
    .flat()
    .sort((a, b) => b.total - a.total)
    .slice(0, WIDEST_IN_TREE),
);

const siblingsOf = (box) =>
  box.parent ? (box.parent.wideChildren ??= childrenWithWidth(box.parent)) : [box];

function boxesNearCursor() {
  const siblings = siblingsOf(cursor),
    index = siblings.indexOf(cursor);
  const callers = boxesTo(cursor).slice(-NEAR_CURSOR);
  if (cursor.depth < zoomed.depth) return callers;
  const callees = childrenWithWidth(cursor).slice(0, NEAR_CURSOR);
  const beside =
    cursor === zoomed ? [] : siblings.slice(Math.max(0, index - NEAR_CURSOR), index + NEAR_CURSOR);
  return [...callers, ...callees, ...beside];
}

// A box keeps its element, or else a screen reader would lose its place at every step.
function itemOf(box) {
  box.item ??= element("div", {
    id: `box${itemCount++}`,
    role: "treeitem",
    "aria-level": box.depth + 1,
    "aria-posinset": siblingsOf(box).indexOf(box) + 1,
    "aria-setsize": siblingsOf(box).length,
  });
  box.item.setAttribute("aria-selected", box === cursor);
  if (box.describedFor === rows) return box.item;
  box.describedFor = rows;
  if (childrenOf(box).some((child) => child.total)) box.item.setAttribute("aria-expanded", true);
  const name = nameOf(box) + (isMatch(box) ? ", a match" : "");
  box.item.setAttribute("aria-label", [`${name}: ${figuresOf(box)}`, ...detailsOf(box)].join(". "));
  box.item.style.cssText = `top: ${box.depth * ROW}px; left: ${leftOf(box)}px; width: ${widthOf(box)}px`;
  return box.item;
}

function updateAccessibleTree() {
  const boxes = root.total ? [...new Set([...widestBoxes(rows), ...boxesNearCursor()])] : [];
  const items = boxes.sort((a, b) => a.start - b.start || a.depth - b.depth).map(itemOf);
  const wanted = new Set(items);
  for (const item of [...$("boxes").children]) if (!wanted.has(item)) item.remove();
  let next = $("boxes").firstChild;
  for (const item of items) {
    if (item === next) next = next.nextSibling;
    else $("boxes").insertBefore(item, next);
  }
  $("scroller").setAttribute("aria-activedescendant", root.total ? cursor.item.id : "");
}

function showTipOfCursor() {
  const { scrollTop, clientHeight } = $("scroller"),
    y = (cursor.depth + 0.5) * ROW - scrollTop;
  const { left, top } = $("graph").getBoundingClientRect();
  const isInView = isCursorShown && hasCursorTip && root.total && y > 0 && y < clientHeight;
  showTip(isInView ? cursor : null, left + leftOf(cursor), top + y);
}

// Scrolls as little as shows the cursor with `margin` rows above and below it.
function moveCursor(box, { margin = 1, withTip = true } = {}) {
  const scroller = $("scroller"),
    top = box.depth * ROW;
  const room = Math.max(0, Math.min(margin * ROW, (scroller.clientHeight - ROW) / 2));
  cursor = box;
  isCursorShown = true;
  hasCursorTip = withTip;
  hovered = null;
  resizeExtent();
  scroller.scrollTop = Math.min(
    top - room,
    Math.max(scroller.scrollTop, top + ROW + room - scroller.clientHeight),
  );
  updateAccessibleTree();
  drawGraph();
  showTipOfCursor();
}

// The next sibling, however thin, or after the last one the next box that is drawn in the row.
function neighbourOfCursor(step) {
  const siblings = siblingsOf(cursor);
  const beyond = (rows[cursor.depth] ?? []).filter((box) => (box.start - cursor.start) * step > 0);
  return siblings[siblings.indexOf(cursor) + step] ?? beyond.at(step > 0 ? 0 : -1);
}

function boxBelowCursor() {
  if (cursor.depth < zoomed.depth) return rows[cursor.depth + 1][0];
  return childrenWithWidth(cursor).reduce(
    (best, box) => (best?.total >= box.total ? best : box),
    null,
  );
}

const CURSOR_MOVES = new Map(
  Object.entries({
    ArrowUp: () => cursor.parent,
    ArrowDown: boxBelowCursor,
    ArrowLeft: () => neighbourOfCursor(-1),
    ArrowRight: () => neighbourOfCursor(1),
    Home: () => siblingsOf(cursor)[0],
    End: () => siblingsOf(cursor).at(-1),
  }),
);

function onGraphKey(event) {
  const isZoom = event.key === "Enter" || event.key === " ",
    move = CURSOR_MOVES.get(event.key);
  if (event.ctrlKey || event.metaKey || event.altKey || !(isZoom || move)) return;
  event.preventDefault();
  const box = move?.() ?? cursor;
  // A sibling of the zoom, or of one of its callers, is out of sight until the zoom follows.
  if (isZoom || (box.depth <= zoomed.depth && box !== rows[box.depth][0])) zoomTo(box);
  moveCursor(box);
}

function hideCursor() {
  isCursorShown = false;
  showTip(null);
  drawGraph();
}

function listenToCursor() {
  $("scroller").onkeydown = onGraphKey;
  $("scroller").onkeyup = (event) => event.key === "Tab" && moveCursor(cursor);
  $("scroller").onblur = hideCursor;
}
