// Draws the boxes on a canvas that is only as tall as the window, and follows the pointer there.

const ROW = 19; // pixels, as are the next two
const NARROWEST = 0.4; // a narrower box is not drawn
const HAIRLINE = 4; // a narrower box is easily missed

let rows = []; // the boxes that are drawn, by depth
let fullWidth = 1;
let hovered = null;

const widthOf = (box) => (box.depth <= zoomed.depth ? 1 : box.total / zoomed.total) * fullWidth;
const leftOf = (box) =>
  (box.depth <= zoomed.depth ? 0 : (box.start - zoomed.start) / zoomed.total) * fullWidth;

function layOut() {
  fullWidth = Math.max($("extent").clientWidth, 1);
  rows = boxesTo(zoomed).map((box) => [box]);
  for (;;) {
    const row = [];
    for (const box of rows.at(-1))
      for (const child of childrenOf(box)) if (widthOf(child) >= NARROWEST) row.push(child);
    if (!row.length) break;
    rows.push(row);
  }
  resizeExtent();
}

// The cursor may be on a box that is too thin to be drawn, below all the others.
const graphHeight = () => Math.max(rows.length, cursor.depth + 1) * ROW + 8;

function resizeExtent() {
  $("extent").style.height = `${graphHeight()}px`;
  $("graph").style.height = `${Math.min($("scroller").clientHeight, graphHeight())}px`;
}

// Clears a canvas, and gives a pen that counts in CSS pixels.
function penFor(canvas) {
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px system-ui, sans-serif";
  pen.textBaseline = "middle";
  return pen;
}

// A name that is too long loses its packages first and then its class, since its end says most.
function shortenToFit(pen, name, room) {
  const fits = (text) => pen.measureText(text).width <= room;
  const inClass = name.replace(/^(?:[a-z_]\w*\.)+(?=[A-Z])/, "");
  const text = inClass.replace(/^(?:[A-Z][\w$]*\.|(?:\w+::)+)(?!so\b)(?=.)/, "…").slice(0, 400);
  const whole = [name, inClass, text].find(fits);
  if (whole) return whole;
  let length = Math.floor((text.length * room) / pen.measureText(text).width);
  while (length > 1 && !fits(`${text.slice(0, length)}…`)) length--;
  return length > 2 ? `${text.slice(0, length)}…` : "";
}

// Whether there are matches below the box that are too thin to see, and it is the last wide box
// above them.
function hidesMatches(box) {
  if (!matchesBelow(box) || box.depth < zoomed.depth || widthOf(box) < HAIRLINE) return false;
  return childrenOf(box).some(
    (child) => widthOf(child) < HAIRLINE && (isMatch(child) || matchesBelow(child)),
  );
}

function drawBox(pen, box, y, isLastInView, colours) {
  const left = leftOf(box),
    full = widthOf(box),
    width = full > 3 ? full - 1 : full;
  const isMarked = hidesMatches(box) || (isLastInView && matchesBelow(box));
  const isFaded = box.depth < zoomed.depth || (matches && !isMatch(box) && !isMarked);
  pen.globalAlpha = isFaded ? 0.45 : 1;
  pen.fillStyle = colourOf(box);
  pen.fillRect(left, y, width, ROW - 1);
  pen.globalAlpha = isFaded ? 0.75 : 1;
  pen.fillStyle = colours.ink;
  if (full > 28) pen.fillText(shortenToFit(pen, nameOf(box), full - 9), left + 4, y + ROW / 2);
  pen.globalAlpha = 1;
  pen.fillStyle = colours.found;
  if (isMarked) pen.fillRect(left, y + ROW - 4, width, 4);
  if (box === hovered || box.fn === state.selected)
    pen.strokeRect(left + 0.5, y + 0.5, Math.max(width - 1, 1), ROW - 2);
}

function drawCursor(pen, y) {
  const width = Math.max(widthOf(cursor) - 1, 8),
    left = Math.min(leftOf(cursor), fullWidth - width);
  for (const [colour, inset, thickness] of [
    ["--page", 2.5, 1],
    ["--ink", 1, 2],
  ]) {
    pen.strokeStyle = cssColour(colour);
    pen.lineWidth = thickness;
    pen.strokeRect(left + inset, y + inset, width - 2 * inset, ROW - 1 - 2 * inset);
  }
}

function drawGraph() {
  const { scrollTop, clientHeight } = $("scroller"),
    pen = penFor($("graph"));
  if (!root.total) return;
  const colours = { ink: cssColour("--ink"), found: cssColour("--found") };
  const lastInView = Math.floor((scrollTop + clientHeight) / ROW) - 1;
  pen.strokeStyle = colours.ink;
  for (let depth = Math.max(0, Math.floor(scrollTop / ROW)); depth <= lastInView + 1; depth++)
    for (const box of rows[depth] ?? [])
      drawBox(pen, box, depth * ROW - scrollTop, depth === lastInView, colours);
  if (isCursorShown) drawCursor(pen, cursor.depth * ROW - scrollTop);
}

function boxAt({ clientX, clientY }) {
  const bounds = $("graph").getBoundingClientRect(),
    x = clientX - bounds.left;
  const row = rows[Math.floor((clientY - bounds.top + $("scroller").scrollTop) / ROW)];
  return (
    (root.total && row?.find((box) => x >= leftOf(box) && x < leftOf(box) + widthOf(box))) || null
  );
}

// Shows the tooltip near a point of the window, or hides it if `box` is null.
function showTip(box, x, y) {
  const tip = $("tip");
  tip.hidden = !box;
  if (!box) return;
  const lines = [nameOf(box), figuresOf(box), ...detailsOf(box)];
  tip.replaceChildren(...lines.map((line) => element("div", {}, line)));
  tip.style.left = tip.style.top = 0; // so that it takes its natural size
  const { offsetWidth, offsetHeight } = tip,
    below = y + 18;
  tip.style.left = `${Math.max(4, Math.min(x + 12, innerWidth - offsetWidth - 4))}px`;
  tip.style.top = `${below + offsetHeight < innerHeight ? below : Math.max(4, y - offsetHeight - 14)}px`;
}

function hover(box, event) {
  const isAnother = box !== hovered;
  hovered = box;
  $("graph").style.cursor = box ? "pointer" : "";
  if (box) showTip(box, event.clientX, event.clientY);
  else showTipOfCursor();
  if (isAnother) drawGraph();
}

function listenToGraph() {
  $("graph").onmousemove = (event) => hover(boxAt(event), event);
  $("graph").onmouseleave = () => hover(null);
  $("graph").onclick = (event) => {
    const box = boxAt(event);
    isCursorShown = false;
    if (box) zoomTo((cursor = box));
  };
  $("scroller").onscroll = () => {
    hovered = null;
    showTipOfCursor();
    drawGraph();
  };
}
