// Which event the page shows. It holds one event at a time, and loads itself anew for another.
// html.c joins the scripts of this folder into one, with this file first and main.js last.
// Names from a target only ever reach a canvas, a text node or an attribute's value.
"use strict";

const $ = (id) => document.getElementById(id);
const eventNames = JSON.parse($("event-names")?.textContent ?? "[]"); // empty if there is only one

const eventInAddress = () =>
  Math.max(0, eventNames.indexOf(new URLSearchParams(location.hash.slice(1)).get("event")));

const shownEvent = eventInAddress();
const dataOfEvent = (part) => $(`${part}${shownEvent || ""}`).textContent;

// The range and the search stay, to compare the events by. A frame may have no samples there.
function showEvent(index) {
  if (index === shownEvent) return;
  const fields = new URLSearchParams(addressOfState().slice(1));
  for (const name of ["event", "zoom", "path", "function"]) fields.delete(name);
  if (index) fields.set("event", eventNames[index]);
  location.hash = fields;
}

// The address has changed to another event. It does not hold the theme, so the history does.
function loadEventInAddress() {
  clearTimeout(retry);
  try {
    history.replaceState({ dark: state.dark }, "");
  } finally {
    location.reload();
  }
}

const showNextEvent = () => eventNames.length && showEvent((shownEvent + 1) % eventNames.length);

function listenToEvents() {
  $("events").hidden = !eventNames.length;
  eventNames.forEach((name, index) => {
    const attributes = { title: "Show this event (e)", "aria-pressed": index === shownEvent };
    const button = element("button", attributes, name);
    button.onclick = () => showEvent(index);
    $("events").append(button);
  });
}
