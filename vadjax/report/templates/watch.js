const PAGE_EVENTS = 60, SILENT_SECONDS = 90, POLL_MILLISECONDS = 3000;
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const two = (number) => String(number).padStart(2, "0");
const dayOf = (d) => `${d.getFullYear()}-${two(d.getMonth() + 1)}-${two(d.getDate())}`;
const timeOf = (d) => `${two(d.getHours())}:${two(d.getMinutes())}:${two(d.getSeconds())}`;
const dateOf = (seconds) => new Date(1000 * seconds);
const span = (s) => (s < 100 ? `${Math.ceil(s)} s` : s < 6000 ? `${Math.round(s / 60)} min` : `${(s / 3600).toFixed(1)} h`);
const link = (path) => path.split("/").map(encodeURIComponent).join("/");
const events = data.rows.map((row) => {
  const event = Object.fromEntries(data.columns.map((name, column) => [name, row[column]]));
  return Object.assign(event, { day: dayOf(dateOf(event.started)) });
});
// The choice of camera and day is in the address, so that it outlasts a reload.
const chosen = new URLSearchParams(location.hash.slice(1));
let health = data.health, shown = PAGE_EVENTS;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}
const tag = (words, tint) => element("span", { className: `tag ${tint}` }, words);

function choose(name, value) {
  chosen.set(name, value);
  history.replaceState(null, "", `#${chosen}`);
  shown = PAGE_EVENTS;
  showEvents();
  showCameras();
}

function showCameras() {
  const silent = Date.now() / 1000 - health.time > SILENT_SECONDS, heard = dateOf(health.time);
  const since = `${dayOf(heard)} ${timeOf(heard)}`;
  const gone = health.stopped ? `The watcher was stopped at ${since}.` : silent && `Nothing has been heard of the watcher since ${since}.`;
  byId("heard").textContent = `as of ${since}`;
  byId("notices").replaceChildren(...[gone, ...health.troubles].filter(Boolean).map((words) => element("p", { className: "notice" }, words)));
  byId("cameras").replaceChildren(...Object.entries(health.cameras).map(([name, camera]) => {
    const state = gone ? "not watched" : camera.state, pressed = chosen.get("camera") === name;
    const tint = gone || state === "offline" ? "bad" : state === "watching" && !camera.troubles.length ? "good" : "warn";
    const facts = {
      watching: `${camera.fps} frames a second, ${camera.skipped} skipped`,
      learning: camera.seconds_to_learn ? `No alarms for another ${span(camera.seconds_to_learn)}` : "No alarms until its model is fitted",
    }[state];
    return element("button", { className: "card", ariaPressed: pressed, onclick: () => choose("camera", pressed ? "" : name) },
      element("h2", {}, name, tag(state, tint)), facts && element("small", {}, facts),
      ...camera.troubles.map((words) => element("p", { className: "alarming" }, words)));
  }));
}

function showEvents() {
  const camera = chosen.get("camera") || "", days = new Map();
  const own = events.filter((event) => !camera || event.camera === camera);
  for (const event of own) days.set(event.day, (days.get(event.day) || 0) + 1);
  const day = days.has(chosen.get("day")) ? chosen.get("day") : "";
  const names = new Set([...Object.keys(health.cameras), ...events.map((event) => event.camera).filter(Boolean)]);
  byId("camera").replaceChildren(new Option("All", ""), ...[...names].map((name) => new Option(name, name)));
  byId("day").replaceChildren(new Option(`All (${own.length})`, ""), ...[...days].map(([name, count]) => new Option(`${name} (${count})`, name)));
  byId("camera").value = camera;
  byId("day").value = day;
  const listed = own.filter((event) => !day || event.day === day);
  byId("events").replaceChildren(...listed.slice(0, shown).map(card));
  byId("none").hidden = listed.length > 0;
  byId("more").hidden = listed.length <= shown;
}

const when = (event) => `${event.day} ${timeOf(dateOf(event.started))}, ${event.ended === null ? "going on" : span(event.ended - event.started)}`;
const kind = (event) => (event.dismissed ? "was nothing" : event.kind.replaceAll("_", " "));

function card(event) {
  return element("button", { className: `card${event.dismissed ? " dismissed" : ""}`, onclick: () => view(event) },
    event.picture && element("img", { loading: "lazy", src: link(event.picture), alt: "" }),
    element("h3", {}, event.camera || "vadjax", tag(kind(event), event.picture ? "bad" : "warn")),
    element("p", {}, event.description), element("small", {}, when(event)));
}

function view(event) {
  const clip = byId("clip"), picture = byId("picture");
  byId("title").textContent = `${event.camera || "vadjax"}: ${kind(event)}`;
  byId("words").textContent = `${when(event)}: ${event.description}`;
  clip.hidden = !event.clip;
  picture.hidden = !event.picture || !clip.hidden;
  byId("dismiss").hidden = !event.picture || event.dismissed;
  const out = /^[\w/.:\\-]+$/.test(data.out) ? data.out : `'${data.out.replaceAll("'", "'\\''")}'`;
  byId("dismiss").lastElementChild.textContent = `vadjax dismiss ${event.id} --out=${out}`;
  if (event.picture) picture.src = link(event.picture);
  if (event.clip) Object.assign(clip, { src: link(event.clip), autoplay: true });
  byId("viewer").showModal();
}

function showHealth(latest) {
  health = latest;
  const busy = byId("viewer").open || shown > PAGE_EVENTS || document.activeElement.tagName === "SELECT";
  if (latest.page > data.health.page && !busy) location.reload();
}

function poll() {
  const done = () => { script.remove(); showCameras(); };
  const script = element("script", { src: `health.js?${Date.now()}`, onload: done, onerror: done });
  document.head.append(script);
}

for (const name of ["camera", "day"]) byId(name).onchange = (change) => { choose(name, change.target.value); change.target.blur(); };
byId("more").onclick = () => { shown += PAGE_EVENTS; showEvents(); };
byId("viewer").onclose = () => byId("clip").pause();
showEvents();
showCameras();
poll();
setInterval(poll, POLL_MILLISECONDS);
