// The card that says why an alarm fired.

const CUES = {
  motion: "It compares how fast each part of the picture moves with what is usual there.",
  appearance: "It compares each place with how it looked in training.",
  direction: "It notices what goes against a one-way place.",
  camera: "It checks the picture as a whole.",
  kinematics: "It judges the speed, size and posture of each tracked object.",
  shape: "It compares each object's outline with those in training.",
  class: "It notices a class of object that training never showed.",
};

const overlaps = (event, [first, after]) => event.first < after && event.last >= first;
const isUnlabelled = (event) => event.clip.truth && !event.clip.truth.some((span) => overlaps(event, span));
const interval = (event) => `${clock(event.from)} – ${clock(event.to)}`;
const aside = (words) => html("p", { class: "aside" }, words);
const fact = (name, value, meaning) => html("div", { class: "fact" }, html("p", { class: "row" }, html("span", {}, name), html("b", {}, value)), meaning && aside(meaning));

function sketch({ outline, expected }) {
  const points = [...outline, ...(expected ?? [])];
  const [xs, ys] = [points.map(([x]) => x), points.map(([, y]) => y)];
  const [left, top] = [Math.min(...xs), Math.min(...ys)];
  const viewBox = [left, top, Math.max(...xs) - left || 1, Math.max(...ys) - top || 1].join(" ");
  return html("figure", { class: "outlines" },
    svg("svg", { id: "sketch", viewBox, role: "img", "aria-label": "The object's outline" },
      svg("polygon", { class: "observed", points: outline.join(" ") }),
      expected && svg("polygon", { class: "expected", points: expected.join(" ") })),
    html("figcaption", { class: "legend" },
      html("span", { class: "key observed" }, "Observed"),
      expected && html("span", { class: "key expected" }, "Expected")));
}

// The clip's one picture has a row for each comparison: the place as it is, and the normal example.
// A tile's rim is cut off, since its neighbours would show there.
function comparison({ clip, comparison: { row, rows, clip: source, seconds, found } }) {
  const tile = (column, caption) =>
    html("figure", {},
      svg("svg", { viewBox: `${4 * column + 0.04} ${3 * row + 0.03} 3.92 2.94`, role: "img", "aria-label": caption },
        svg("image", { href: clip.links.comparisons, width: 8, height: 3 * rows })),
      html("figcaption", {}, caption));
  const origin = `${source}, at ${clock(seconds)}`;
  return html("div", { id: "comparison" },
    tile(0, "As it is"), found && tile(1, "Nearest normal"),
    aside(found ? `Training came closest to this in ${origin}.` : `Training came closest to this in ${origin}, but that picture could not be read again.`));
}

function causeCard(event, place, replay) {
  const { clip, cue } = event;
  const ratio = event.score / clip.threshold;
  const times = clip.threshold && `This is ${ratio < 1.05 ? "just over" : `${ratio.toFixed(1)} times`} the threshold of ${figure(clip.threshold)}.`;
  return [
    html("div", { class: "row" }, html("small", { id: "place" }, place), tag(kindName(event.kind), "bad")),
    html("h3", {}, capital(event.words || "unusual")),
    html("p", { class: "row" }, html("span", {}, interval(event)),
      clip.links.video && html("button", { id: "replay", class: "link", click: replay }, "Play from its start")),
    event.comparison && clip.links.comparisons && comparison(event),
    event.outline?.length && sketch(event),
    fact("Peak score", figure(event.score), times),
    cue && fact("Noticed by", `the ${cue} cue${event.track === null ? "" : `, on track ${event.track}`}`, Object.hasOwn(CUES, cue) && CUES[cue]),
    clip.truth && fact("Labels", isUnlabelled(event) ? "not labelled" : "labelled anomalous",
      isUnlabelled(event) && "The labels call none of its frames anomalous."),
  ];
}

function quietCard(clip) {
  if (!clip.frames) return [html("h3", {}, "Nothing scored")];
  if (clip.events.length) return [html("h3", {}, "No alarm at this moment"), aside(`This clip has ${counted(clip.events.length, "alarm")} at other times.`)];
  const brief = clip.peak > clip.threshold ? ", but too briefly for an alarm" : "";
  return [html("h3", {}, "No alarms"),
    aside(`The score peaks at ${figure(clip.peak)}, ${brief ? "over" : "within"} the threshold of ${figure(clip.threshold)}${brief}.`)];
}

function clipFacts(clip) {
  const found = clip.truth?.filter((span) => clip.events.some((event) => overlaps(event, span)));
  return [
    fact("Threshold", figure(clip.threshold), "A frame's score says how unusual it is, and an alarm starts when it stays above this."),
    clip.auc !== null && fact("This clip's AUC", (100 * clip.auc).toFixed(1),
      "The area under the curve is the chance, in percent, that an anomalous frame scores above a normal one."),
    clip.truth?.length && fact("Labels met", `${found.length} of ${clip.truth.length}`, "An alarm comes in this many of the clip's anomalous stretches."),
  ];
}
