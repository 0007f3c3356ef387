// Ties the list of clips, the player, the timeline and the alarms together.

const clips = JSON.parse(byId("data").textContent);
const severalCameras = new Set(clips.map((each) => each.scene)).size > 1;
const player = new Player(showFrame, chooseEvent);
const timeline = new Timeline((frame) => player.seek(frame));
let clip, chosen, eventRows;

function clipRow(each) {
  const alarms = each.events.length;
  return html(
    "button",
    { title: each.name, click: () => chooseClip(each) },
    html("span", { class: "row" },
      html("b", { dir: "auto" }, each.name),
      html("span", { class: alarms ? "tag bad" : "tag" }, alarms ? counted(alarms, "alarm") : each.frames ? "Quiet" : "Empty")),
    trace(each, 0, each.frames, 100),
    html("small", { class: "row" },
      html("span", {}, clock(each.seconds, 0)),
      html("span", {}, each.notes.length && html("span", { class: "tag warn" }, "Note"), ` peak ${figure(each.peak)}`)),
  );
}

function chooseClip(next) {
  [clip, chosen] = [next, undefined];
  markRow(byId("clip-list"), byId("clip-list").children[clips.indexOf(clip)]);
  const facts = [
    severalCameras && `camera ${clip.scene}`,
    clip.size.join(" × "),
    `${Number(clip.fps.toFixed(2))} fps`,
    counted(clip.frames, "frame"),
  ];
  fill("clip-name", clip.name);
  fill("clip-facts", facts.filter(Boolean).join(" · "));
  fill("notes", ...clip.notes.map((note) => html("p", { class: "notice" }, note)));
  fill("files", ...["scores", "regions", "events"].map((key) =>
    clip.links[key] && html("a", { href: clip.links[key] }, clip.links[key].split("/").at(-1))));
  fill("alarm-count", tally(clip));
  byId("truth-key").hidden = !clip.truth;
  byId("order").hidden = clip.events.length < 4;
  byId("previous").disabled = byId("next").disabled = !clip.events.length;
  eventRows = new Map(clip.events.map((event) => [event, eventRow(clip, event, () => chooseEvent(event))]));
  listEvents();
  timeline.show(clip);
  player.show(clip);
  const strongest = clip.events.reduce((best, event) => (event.score > best.score ? event : best), clip.events[0]);
  showEvent(strongest);
  player.seek(strongest?.peak ?? 0);
}

function listEvents() {
  const events = [...clip.events];
  if (byId("order").value === "score") events.sort((one, other) => other.score - one.score);
  markRow(fill("event-list", ...events.map((event) => eventRows.get(event))), eventRows.get(chosen));
}

function showEvent(event) {
  chosen = event;
  const replay = () => {
    player.seek(event.first - clip.fps);
    player.play();
  };
  fill("cause", ...(event ? causeCard(clip, event, replay) : quietCard(clip)));
  markRow(byId("event-list"), eventRows.get(event));
  player.mark(event);
}

function chooseEvent(event) {
  timeline.reveal(event);
  player.seek(event.peak);
}

function showFrame(frame) {
  timeline.point(frame);
  fill("position",
    `${clock(timeAt(clip, frame))} / ${clock(clip.seconds)}`,
    clip.frames && html("small", {}, `frame ${frame} · ${scoreAt(clip, frame)}`));
  const event = clip.events.find((each) => each.first <= frame && frame <= each.last);
  if (event && event !== chosen) showEvent(event);
}

function stepEvent(direction) {
  const ahead = clip.events.filter((event) => (direction > 0 ? event.first > player.frame : event.last < player.frame));
  if (ahead.length) chooseEvent(ahead.at(direction > 0 ? 0 : -1));
}

const actions = {
  play: () => player.toggle(),
  previous: () => stepEvent(-1),
  next: () => stepEvent(1),
  "zoom-in": () => timeline.zoom(2),
  "zoom-out": () => timeline.zoom(0.5),
  full: () => (document.fullscreenElement ? document.exitFullscreen() : byId("player").requestFullscreen()),
};
const skip = (frames) => player.seek(player.frame + frames);
const second = () => Math.max(clip.fps, 1);
const shortcuts = {
  " ": actions.play, p: actions.previous, n: actions.next, f: actions.full,
  "+": actions["zoom-in"], "=": actions["zoom-in"], "-": actions["zoom-out"],
  ",": () => skip(-1), ".": () => skip(1), arrowleft: () => skip(-second()), arrowright: () => skip(second()),
  k: () => stepRow(byId("clip-list"), -1), j: () => stepRow(byId("clip-list"), 1),
};

function shortcut({ key, target }) {
  const list = target.closest(".list");
  if (list && (key === "ArrowUp" || key === "ArrowDown")) return () => stepRow(list, key === "ArrowUp" ? -1 : 1);
  if (target.id === "timeline" && (key === "Home" || key === "End")) return () => player.seek(key === "End" ? Infinity : 0);
  // Fields and tables keep their own keys, and Space still presses a button outside the lists.
  if (target.matches("input, select, .scroll") || (key === " " && !list && target.matches("button"))) return null;
  return shortcuts[key.toLowerCase()];
}

document.addEventListener("keydown", (event) => {
  const action = !(event.ctrlKey || event.metaKey || event.altKey) && shortcut(event);
  if (!action) return;
  event.preventDefault();
  action();
});
for (const [id, action] of Object.entries(actions)) byId(id).onclick = action;
byId("order").onchange = listEvents;
byId("filter").oninput = ({ target }) => {
  const plain = (text) => text.normalize().toLowerCase();
  const rows = [...byId("clip-list").children];
  rows.forEach((row, index) => (row.hidden = !plain(clips[index].name).includes(plain(target.value.trim()))));
  const first = rows.find((row) => !row.hidden);
  rows.forEach((row) => (row.tabIndex = row === first ? 0 : -1));
  byId("no-match").hidden = Boolean(first);
};

fill("clip-list", ...clips.map(clipRow));
chooseClip(clips[0]);
