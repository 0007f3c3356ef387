// The cameras' health and their events. The page reloads itself when the watcher has written a newer one.

const PAGE_EVENTS = 60, SILENT_SECONDS = 90, POLL_MILLISECONDS = 3000;
const FILTERS = { camera: "All cameras", kind: "All kinds", day: "All days" };
const data = JSON.parse(byId("data").textContent);
const two = (number) => String(number).padStart(2, "0");
const dayOf = (d) => `${d.getFullYear()}-${two(d.getMonth() + 1)}-${two(d.getDate())}`;
const timeOf = (d) => `${two(d.getHours())}:${two(d.getMinutes())}:${two(d.getSeconds())}`;
const dateOf = (seconds) => new Date(1000 * seconds);
const span = (s) => (s < 100 ? `${Math.ceil(s)} s` : s < 6000 ? `${Math.round(s / 60)} min` : `${(s / 3600).toFixed(1)} h`);
const link = (path) => path.split("/").map(encodeURIComponent).join("/");
const events = data.rows.map((row) => {
  const event = Object.fromEntries(data.columns.map((name, column) => [name, row[column]]));
  return Object.assign(event, { camera: event.camera ?? "the watcher", day: dayOf(dateOf(event.started)) });
});
// All that is chosen is in the address, so that it outlasts a reload.
const chosen = new URLSearchParams(location.hash.slice(1));
let health = data.health, shown = PAGE_EVENTS, listed, viewed, drawnCameras, pointedAt = -Infinity;

function remember(name, value) {
  if (value) chosen.set(name, value);
  else chosen.delete(name);
  history.replaceState(null, "", `#${chosen}`);
}

function choose(name, value) {
  remember(name, value);
  shown = PAGE_EVENTS;
  showEvents();
  showCameras();
}

function cameraCard(name, camera, gone) {
  const state = gone ? "not watched" : camera.state, pressed = chosen.get("camera") === name;
  const tint = gone || state === "offline" ? "bad" : state === "watching" && !camera.troubles.length ? "good" : "warn";
  const skipped = camera.skipped ? ` It fell behind, and skipped ${counted(camera.skipped, "frame")}.` : "";
  const facts = {
    connecting: "It has sent no picture yet.",
    watching: `It is scored at ${camera.fps} frames a second.${skipped}`,
    learning: `It learns what is normal, and raises no alarm ${camera.seconds_to_learn ? `for another ${span(camera.seconds_to_learn)}` : "until that is done"}.`,
  }[state];
  return html("button", { class: "card", "aria-pressed": pressed, click: () => choose("camera", pressed ? "" : name) },
    html("h2", {}, name, tag(capital(state), tint)), facts && html("small", {}, facts),
    ...camera.troubles.map((words) => html("p", { class: "alarming" }, capital(words))));
}

function showCameras() {
  const silent = Date.now() / 1000 - health.time > SILENT_SECONDS, heard = dateOf(health.time);
  const since = `${dayOf(heard)} ${timeOf(heard)}`;
  const gone = health.stopped ? `The watcher was stopped at ${since}.` : silent && `Nothing has been heard of the watcher since ${since}.`;
  const notices = [gone, ...health.troubles].filter(Boolean), cards = [...byId("cameras").children];
  const focused = cards.indexOf(document.activeElement), state = JSON.stringify([notices, health.cameras, chosen.get("camera")]);
  fill("subtitle", `as of ${since}`);
  if (state === drawnCameras) return;
  drawnCameras = state;
  fill("notices", ...notices.map((words) => html("p", { class: "notice" }, capital(words))));
  fill("cameras", ...Object.entries(health.cameras).map(([name, camera]) => cameraCard(name, camera, gone))).children[focused]?.focus();
}

// Each menu counts the events that the others let through.
function showEvents() {
  const passes = (event, but) => Object.keys(FILTERS).every((name) => name === but || !chosen.get(name) || event[name] === chosen.get(name));
  for (const [name, all] of Object.entries(FILTERS)) {
    const values = events.filter((event) => passes(event, name)).map((event) => event[name]);
    const value = chosen.get(name) ?? "", label = name === "kind" ? kindName : String;
    fill(name, ...countedOptions(all, name === "day" ? values : values.sort(), label),
      value && !values.includes(value) && new Option(`${label(value)} (0)`, value)).value = value;
  }
  listed = events.filter((event) => passes(event));
  fill("count", `${counted(listed.length, "event")}, the newest first`);
  fill("events", ...listed.slice(0, shown).map(eventCard));
  fill("none", events.length ? "No event matches." : "Nothing has happened yet.").hidden = listed.length > 0;
  byId("more").hidden = listed.length <= shown;
}

const when = (event) => `${event.day} ${timeOf(dateOf(event.started))}, ${event.ended === null ? "still going on" : `for ${span(event.ended - event.started)}`}`;
const kind = (event) => (event.dismissed ? "Dismissed" : kindName(event.kind));

function eventCard(event) {
  return html("button", { class: `card${event.dismissed ? " dismissed" : ""}`, click: () => view(event) },
    event.picture && html("img", { loading: "lazy", src: link(event.picture), alt: "" }),
    html("h3", {}, event.camera, tag(kind(event), event.picture ? "bad" : "warn")),
    html("p", {}, capital(event.description)), html("small", {}, when(event)));
}

function view(event) {
  const clip = byId("clip"), picture = byId("picture"), index = listed.indexOf(event);
  const out = /^[\w/.:\\-]+$/.test(data.out) ? data.out : `'${data.out.replaceAll("'", "'\\''")}'`;
  viewed = event;
  remember("event", event.id);
  fill("title", `${event.camera}: ${kind(event).toLowerCase()}`);
  fill("words", `${when(event)}: ${event.description}`);
  fill("place", `Event ${index + 1} of ${listed.length}`);
  fill("command", `vadjax dismiss ${event.id} --out=${out}`);
  clip.pause();
  clip.hidden = !event.clip;
  picture.hidden = byId("box-key").hidden = !event.picture;
  byId("dismiss").hidden = !event.picture || event.dismissed;
  if (event.picture) picture.src = link(event.picture);
  if (event.clip) clip.src = link(event.clip);
  if (!byId("viewer").open) byId("viewer").showModal();
  // So that Space pauses the clip, and does not close it.
  if (event.clip && !byId("steps").contains(document.activeElement)) clip.focus();
}

function step(direction) {
  const index = byId("viewer").open ? listed.indexOf(viewed) + direction : Math.min(direction, 0);
  if (listed.length) view(listed.at(index % listed.length));
}

// A reload would move the events under the mouse, or close the one that is open.
function showHealth(latest) {
  health = latest;
  const pointing = performance.now() - pointedAt < POLL_MILLISECONDS;
  const busy = byId("viewer").open || shown > PAGE_EVENTS || document.activeElement.tagName === "SELECT" || pointing;
  const newer = latest.page > data.health.page;
  byId("newer").hidden = !newer;
  if (newer && !busy) location.reload();
}

function poll() {
  const done = () => { script.remove(); showCameras(); };
  const script = html("script", { src: `health.js?${Date.now()}`, load: done, error: done });
  document.head.append(script);
}

for (const name of Object.keys(FILTERS)) byId(name).onchange = ({ target }) => { choose(name, target.value); target.blur(); };
byId("more").onclick = () => { shown += PAGE_EVENTS; showEvents(); };
byId("newer").onclick = () => location.reload();
byId("previous").onclick = () => step(-1);
byId("next").onclick = () => step(1);
byId("events").onpointermove = () => (pointedAt = performance.now());
byId("clip").onerror = () => (byId("clip").hidden = true);
byId("viewer").onclose = () => { byId("clip").pause(); remember("event", ""); };
document.addEventListener("keydown", (event) => {
  const direction = { n: 1, p: -1 }[event.key.toLowerCase()];
  if (!direction || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  step(direction);
});
showEvents();
showCameras();
const linked = listed.find((event) => event.id === chosen.get("event"));
if (linked) view(linked);
poll();
setInterval(poll, POLL_MILLISECONDS);
