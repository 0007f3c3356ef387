// An alarm as a row of the list, and as a card that says why it fired.

const overlaps = (event, [first, after]) => event.first < after && event.last >= first;
const isFalse = (clip, event) => clip.truth && !clip.truth.some((span) => overlaps(event, span));
const interval = (event) => `${clock(event.from)} – ${clock(event.to)}`;
const headline = (event) => (event.words || "unusual").replace(/^./, (letter) => letter.toUpperCase());

function eventRow(clip, event, click) {
  return html(
    "button",
    { click },
    html("span", { class: "row" },
      html("b", {}, interval(event)),
      html("span", {},
        isFalse(clip, event) && html("span", { class: "tag warn" }, "False"), " ",
        html("span", { class: "tag bad", title: "Peak score" }, figure(event.score)))),
    html("span", { class: "words" }, headline(event)),
  );
}

function sketch({ outline, expected }) {
  const points = [...outline, ...(expected ?? [])];
  const [xs, ys] = [points.map(([x]) => x), points.map(([, y]) => y)];
  const [left, top] = [Math.min(...xs), Math.min(...ys)];
  const viewBox = [left, top, Math.max(...xs) - left || 1, Math.max(...ys) - top || 1].join(" ");
  return html(
    "figure",
    { title: "From the alarm's highest-scoring region" },
    svg("svg", { id: "sketch", viewBox, role: "img", "aria-label": "The object's outline" },
      svg("polygon", { class: "observed", points: outline.join(" ") }),
      expected && svg("polygon", { class: "expected", points: expected.join(" ") })),
    html("figcaption", { class: "legend" },
      html("span", { class: "key observed" }, "Observed"),
      expected && html("span", { class: "key expected" }, "Expected")),
  );
}

function causeCard(clip, event, replay) {
  const times = clip.threshold ? `, ${(event.score / clip.threshold).toFixed(1)}× the threshold` : "";
  const facts = {
    When: interval(event),
    Kind: event.kind.replace("_", " "),
    Cue: event.cue && event.cue + (event.track === null ? "" : `, on track ${event.track}`),
    Score: figure(event.score) + times,
    Truth: clip.truth && (isFalse(clip, event) ? "labelled normal: a false alarm" : "labelled anomalous"),
  };
  return [
    html("div", { class: "row" },
      html("small", {}, `Alarm ${clip.events.indexOf(event) + 1} of ${clip.events.length}`),
      clip.links.video && html("button", { id: "replay", click: replay }, "Play from its start")),
    html("h3", {}, headline(event)),
    html("dl", {}, ...Object.entries(facts).flatMap(([name, value]) =>
      value ? [html("dt", {}, name), html("dd", {}, value)] : [])),
    event.outline?.length && sketch(event),
  ];
}

function quietCard(clip) {
  if (!clip.frames) return [html("h3", {}, "Nothing scored")];
  const brief = clip.peak > clip.threshold ? ", but too briefly for an alarm" : "";
  const words = `The score peaks at ${figure(clip.peak)}, ${brief ? "over" : "within"} the threshold of ${figure(clip.threshold)}${brief}.`;
  return [html("h3", {}, "No alarms"), html("p", { class: "aside" }, words)];
}

function tally(clip) {
  if (!clip.truth?.length) return String(clip.events.length);
  const found = clip.truth.filter((span) => clip.events.some((event) => overlaps(event, span)));
  return `${found.length} of ${clip.truth.length} labelled found`;
}
