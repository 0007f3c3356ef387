// The video, or in its place a plan of the frame. Frame n is on screen from n / fps seconds.

const ICONS = { play: "M4.5 2.5v11l9-5.5z", pause: "M4 3h2v10H4zM10 3h2v10h-2z" };

class Player {
  constructor(onFrame, onChoose) {
    const video = (this.video = byId("video"));
    Object.assign(this, { onFrame, onChoose });
    const icon = (name) => byId("play").querySelector("path").setAttribute("d", ICONS[name]);
    const follow = () => {
      if (!video.paused) this.follow();
      this.request = video.paused ? 0 : requestAnimationFrame(follow);
    };
    video.onplay = () => {
      icon("pause");
      if (!this.request) follow();
    };
    video.onpause = () => {
      icon("play");
      this.follow();
    };
    video.onemptied = () => icon("play");
    video.onloadedmetadata = () => {
      this.ready = this.canSeek();
      if (this.ready) this.seek(this.frame);
      else this.download();
    };
    video.onerror = () => this.showPlan("The video is missing, or this browser cannot play H.264.");
    video.onclick = () => this.toggle();
    byId("speed").onchange = (event) => (video.defaultPlaybackRate = video.playbackRate = event.target.value);
  }

  show(clip) {
    URL.revokeObjectURL(this.video.src);
    Object.assign(this, { clip, frame: 0, event: undefined, ready: false });
    if (clip.links.video) {
      this.useVideo(true, "");
      filled(this.video, { src: clip.links.video, poster: clip.links.poster ?? "" }, []);
      return;
    }
    this.video.removeAttribute("src");
    this.video.load();
    if (!clip.frames) this.showPlan("The source ended before any frame was scored.");
    else if (clip.events.some((event) => event.box)) this.showPlan("No video was kept. The boxes show where the alarms were.");
    else this.showPlan("No video was kept for this clip.");
  }

  canSeek() {
    const { seekable, duration, src } = this.video;
    return !src.startsWith("http") || (seekable.length > 0 && seekable.end(0) > duration - 0.001);
  }

  // A server that cannot send a part of a file leaves the video at its first frame. A copy can seek.
  async download() {
    const { src } = this.video;
    this.showPlan("The video is being loaded whole, since this server cannot send parts of it.");
    const copy = await fetch(src).then((answer) => answer.blob(), () => null).catch(() => null);
    if (this.video.src !== src) return;
    if (!copy) return this.showPlan("The video could not be loaded.");
    this.video.src = URL.createObjectURL(copy);
    this.useVideo(true, "");
  }

  // Where the lists are below the video, it must come back into view.
  reveal() {
    const { top, bottom } = byId("stage").getBoundingClientRect();
    const seen = (Math.min(bottom, innerHeight) - Math.max(top, 0)) / (bottom - top);
    const below = byId("lists").offsetTop > byId("player").offsetTop;
    if (seen < (below ? 0.99 : 0.5)) byId("player").scrollIntoView();
  }

  useVideo(playable, note) {
    this.playable = playable;
    this.video.hidden = byId("picture-keys").hidden = byId("play").disabled = byId("speed").disabled = !playable;
    byId("plan").toggleAttribute("hidden", playable);
    fill("stage-note", note);
  }

  showPlan(note) {
    this.useVideo(false, note);
    this.mark(this.event);
  }

  // Draws the places of all alarms, with the chosen one on top.
  mark(chosen) {
    this.event = chosen;
    if (this.playable) return;
    const [width, height] = this.clip.size;
    const lines = [1, 2, 3, 4, 5].map((n) => `M${(n * width) / 6} 0v${height}M0 ${(n * height) / 6}h${width}`);
    const place = (event) => {
      const [x, y, right, bottom] = event.box;
      const box = { x, y, width: Math.abs(right - x), height: Math.abs(bottom - y) };
      return svg("rect", { class: event === chosen ? "place chosen" : "place", ...box, click: () => this.onChoose(event) });
    };
    filled(byId("plan"), { viewBox: `0 0 ${width} ${height}` }, [
      svg("rect", { class: "frame", width, height }),
      svg("path", { class: "grid", d: lines.join("") }),
      svg("g", { opacity: clamp(8 / this.clip.events.length, 0.2, 1) },
        ...this.clip.events.filter((event) => event.box && event !== chosen).map(place)),
      chosen?.box && chosen.outline &&
        svg("polygon", { points: chosen.outline.join(" "), transform: `translate(${chosen.box.slice(0, 2)})` }),
      chosen?.box && place(chosen),
    ]);
  }

  seek(frame) {
    this.frame = clamp(Math.round(frame), 0, this.clip.frames - 1);
    // The middle of the frame, since its edge can round to the one before.
    if (this.playable && this.ready) this.video.currentTime = (this.frame + 0.5) / this.clip.fps;
    this.onFrame(this.frame);
  }

  follow() {
    if (!this.playable || !this.ready) return;
    this.frame = clamp(Math.floor(this.video.currentTime * this.clip.fps), 0, this.clip.frames - 1);
    this.onFrame(this.frame);
  }

  play() {
    // The promise fails when another clip is chosen before this one starts.
    if (this.playable) this.video.play().catch(() => {});
  }

  pause() {
    this.video.pause();
  }

  toggle() {
    if (this.video.paused) this.play();
    else this.pause();
  }
}
