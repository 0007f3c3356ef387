// Scores over time. Positions are frames, as in the video; labels are the source's timestamps.

const TRACE_WIDTH = 1000;
const NARROWEST_FRAMES = 40;
const TICK_SECONDS = [0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400];

// A long clip holds only the highest score of each step.
const scoreAt = (clip, frame) => `score ${clip.step > 1 ? "≤ " : ""}${clip.score[Math.floor(frame / clip.step)] ?? 0}`;

function timeAt(clip, frame) {
  if (!clip.time) return frame / clip.fps;
  return clip.time[Math.floor(frame / clip.step)] + (frame % clip.step) / clip.fps;
}

// Percent from the top. Linear up to the threshold and logarithmic far above, so both stay legible.
function depth(clip, score) {
  const unit = clip.threshold || clip.peak || 1;
  return 92 - (86 * Math.asinh(Math.max(score, 0) / unit)) / Math.asinh(Math.max(clip.peak / unit, 1.3));
}

// Frames `start` to `stop`, in at most `points` points. Each is the highest of its stretch.
function trace(clip, start, stop, points) {
  const x = (frame) => ((TRACE_WIDTH * (frame - start)) / Math.max(stop - start, 1)).toFixed(1);
  const stride = Math.max(Math.ceil((stop - start) / clip.step / points), 1);
  const line = [];
  for (let index = Math.floor(start / clip.step); index * clip.step < stop; index += stride) {
    const y = depth(clip, Math.max(...clip.score.slice(index, index + stride))).toFixed(1);
    if (!line.length) line.push(`0,${y}`);
    line.push(`${x((index + stride / 2) * clip.step)},${y}`);
    if ((index + stride) * clip.step >= stop) line.push(`${TRACE_WIDTH},${y}`);
  }
  const bands = (spans, top, height) =>
    spans
      .filter(([first, after]) => after > start && first < stop)
      .map(([first, after]) => {
        const width = Math.max(x(after) - x(first), TRACE_WIDTH / points);
        return `M${x(first)} ${top}h${width}v${height}h${-width}z`;
      })
      .join("");
  return svg(
    "svg",
    { class: "trace", viewBox: `0 0 ${TRACE_WIDTH} 100`, preserveAspectRatio: "none", "aria-hidden": true },
    svg("path", { class: "alarm", d: bands(clip.events.map((event) => [event.first, event.last + 1]), 0, 92) }),
    svg("path", { class: "truth", d: bands(clip.truth ?? [], 94.5, 5.5) }),
    svg("polygon", { class: "area", points: `0,92 ${line.join(" ")} ${TRACE_WIDTH},92` }),
    svg("polyline", { class: "line", points: line.join(" ") }),
    svg("path", { class: "threshold", d: `M0 ${depth(clip, clip.threshold)}H${TRACE_WIDTH}` }),
  );
}

class Timeline {
  constructor(seek) {
    const timeline = byId("timeline");
    const pointed = (event, start, length) => {
      const box = event.currentTarget.getBoundingClientRect();
      const share = clamp((event.clientX - box.left) / box.width, 0, 0.999999);
      return Math.floor(start + share * length);
    };
    const scrub = (node, frameOf) => {
      node.onpointerdown = (event) => {
        node.setPointerCapture(event.pointerId);
        seek(frameOf(event));
      };
      node.onpointermove = (event) => node.hasPointerCapture(event.pointerId) && seek(frameOf(event));
    };
    const inView = (event) => pointed(event, this.start, this.length);
    scrub(timeline, inView);
    scrub(byId("overview"), (event) => pointed(event, 0, this.clip.frames));
    timeline.addEventListener("pointermove", (event) => this.hover(inView(event)));
    timeline.onpointerleave = () => (byId("hover").hidden = true);
    timeline.onwheel = (event) => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      this.zoom(event.deltaY < 0 ? 1.25 : 0.8, inView(event));
    };
    new ResizeObserver(() => this.draw()).observe(timeline);
  }

  show(clip) {
    Object.assign(this, { clip, start: 0, length: clip.frames, frame: 0 });
    const level = (score, attributes) =>
      html("span", { style: `top:${depth(clip, score)}%`, ...attributes }, figure(score));
    const clear = (score) => Math.abs(depth(clip, score) - depth(clip, clip.threshold)) > 12;
    const others = [0, clip.peak].filter((score) => clear(score) && (!score || score > clip.threshold));
    fill("levels", level(clip.threshold, { class: "alarming" }), ...others.map((score) => level(score, {})));
    fill("whole", trace(clip, 0, clip.frames, 600));
    byId("timeline").ariaValueMax = Math.max(clip.frames - 1, 0);
    this.draw();
  }

  view(start, length) {
    this.length = Math.min(Math.max(Math.round(length), NARROWEST_FRAMES), this.clip.frames);
    this.start = clamp(Math.round(start), 0, this.clip.frames - this.length);
    this.draw();
  }

  zoom(factor, about = this.frame) {
    const length = Math.max(this.length / factor, NARROWEST_FRAMES);
    this.view(about - this.share(about) * length, length);
  }

  // Zooms in on an event that would be a sliver in the present view.
  reveal(event) {
    const length = Math.max(4 * (event.last - event.first), 60 * this.clip.fps);
    if (this.length > 4 * length) this.view(event.peak - length / 2, length);
  }

  share(frame) {
    return (frame + 0.5 - this.start) / Math.max(this.length, 1);
  }

  shows(frame) {
    return frame >= this.start && frame < this.start + this.length;
  }

  point(frame) {
    this.frame = frame;
    if (!this.shows(frame)) this.view(frame - this.length / 2, this.length);
    this.placePlayhead();
    Object.assign(byId("timeline"), { ariaValueNow: frame, ariaValueText: clock(timeAt(this.clip, frame)) });
  }

  placePlayhead() {
    byId("playhead").hidden = !this.shows(this.frame);
    byId("playhead").style.left = `${100 * this.share(this.frame)}%`;
  }

  hover(frame) {
    const [hover, percent] = [byId("hover"), 100 * this.share(frame)];
    hover.hidden = false;
    hover.style.left = `${percent}%`;
    hover.firstChild.style.transform = `translateX(${-percent}%)`;
    hover.firstChild.textContent = `${clock(timeAt(this.clip, frame))} · ${scoreAt(this.clip, frame)}`;
  }

  draw() {
    const { clip, start, length } = this;
    const width = Math.max(byId("timeline").clientWidth, 100);
    fill("plot", trace(clip, start, start + length, width));

    const least = (75 * length) / width / clip.fps;
    const seconds = TICK_SECONDS.find((each) => each >= least) ?? least;
    const [gap, ticks] = [seconds * clip.fps, []];
    for (let frame = Math.ceil(start / gap) * gap; frame < start + length * (1 - 48 / width); frame += gap) {
      const label = clock(timeAt(clip, clip.time ? Math.floor(frame) : frame), seconds < 1 ? 1 : 0);
      ticks.push(html("span", { style: `left:${(100 * (frame - start)) / length}%` }, label));
    }
    fill("ticks", ...ticks);

    byId("overview").hidden = byId("zoom-out").disabled = length === clip.frames;
    byId("zoom-in").disabled = length <= NARROWEST_FRAMES;
    byId("window").style = `left:${(100 * start) / clip.frames}%;width:${(100 * length) / clip.frames}%`;
    this.placePlayhead();
  }
}
