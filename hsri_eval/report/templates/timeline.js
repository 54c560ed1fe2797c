"use strict";
// Each recording's timeline. It follows browser.js, whose rows it opens, and draws a few recordings at a time.

const RECORDINGS_AT_ONCE = 8;
const MARK_PIXELS = 20;
const MARGIN_PIXELS = 130;
const TICK_PIXELS = 70;
const TICK_SECONDS = [1, 2, 5, 10, 30, 60, 120];
const { styles, recordings } = JSON.parse(byId("timeline-data").textContent);
let wantedRecordings = [];

// A timeline scrolls sideways rather than shrink until its marks cannot be told apart.
function scaleOf(stretches) {
  const start = stretches.reduce((least, stretch) => Math.min(least, stretch[0]), Infinity);
  const end = stretches.reduce((most, stretch) => Math.max(most, stretch[1]), start + 1);
  const pixels = Math.max(byId("recordings").clientWidth - MARGIN_PIXELS, 2 * (end - start), 200);
  return { start, end, pixels, secondsPerPixel: (end - start) / pixels };
}

function placed(made, scale, left, right) {
  const share = (seconds) => `${(100 * seconds) / (scale.end - scale.start)}%`;
  made.style.left = share(left - scale.start);
  if (right !== undefined) made.style.width = share(right - left);
  return made;
}

function opener(className, text, label, entry) {
  const made = Object.assign(element("button", className, text), { type: "button", title: label, ariaLabel: label });
  made.addEventListener("click", () => {
    const card = made.closest(".recording");
    card.querySelector("[aria-current]")?.removeAttribute("aria-current");
    made.ariaCurrent = "true";
    const opened = Object.assign(row(entry), { open: true });
    card.querySelector(".opened").replaceChildren(opened);
    opened.firstChild.scrollIntoView({ block: "nearest" });
  });
  return made;
}

// A short mark is drawn wider, within its stretch. Marks that would cover each other go on separate levels.
function lane(name, run, stretches, scale) {
  const shortest = MARK_PIXELS * scale.secondsPerPixel;
  const inStretch = ([, end, at, marks]) =>
    marks.map(([kind, start, right, times = `${start} to ${right} s`]) => ({ ...styles[kind], at, left: Math.min(start, end - shortest), right, times }));
  const marks = stretches
    .flatMap(inStretch)
    .filter((mark) => mark.lane === name)
    .sort((first, second) => first.left - second.left);
  const [ends, levels] = [[], []];
  for (const { look, sign, name, at, left, right, times } of marks) {
    let level = ends.findIndex((end) => end <= left);
    if (level < 0) level = levels.push(element("div", "marks")) - 1;
    ends[level] = Math.max(right, left + shortest);
    levels[level].append(placed(opener(`span ${look}`, sign, `${name}: ${times}`, { run, at }), scale, left, right));
  }
  return element("div", "lane", element("span", "lane-name", name), ...(levels.length ? levels : [element("div", "marks")]));
}

function lanes([run, stretches], scale) {
  const backdrop = stretches.map(([start, end, at, , status]) => {
    const label = `stretch: ${start} to ${end} s${status ? `, ${status}` : ""}`;
    return placed(opener(status ? "stretch unanswered" : "stretch", status ?? "", label, { run, at }), scale, start, end);
  });
  const drawn = element("div", "lanes", ...backdrop, lane("annotators", run, stretches, scale), lane("model", run, stretches, scale));
  return runNames.length ? [element("h4", "", runNames[run]), drawn] : [drawn];
}

function axis(scale) {
  const step = TICK_SECONDS.find((seconds) => seconds >= TICK_PIXELS * scale.secondsPerPixel);
  const ticks = [];
  for (let second = Math.ceil(scale.start / step) * step; second <= scale.end; second += step) {
    ticks.push(placed(element("span", "", `${second} s`), scale, second));
  }
  return element("div", "time-axis", ...ticks);
}

function recordingCard({ name, runs }) {
  const scale = scaleOf(runs.flatMap(([, stretches]) => stretches));
  const track = element("div", "track", ...runs.flatMap((run) => lanes(run, scale)), axis(scale));
  track.style.minWidth = `${scale.pixels}px`;
  return element("div", "card recording", element("h3", "", name), element("div", "scroll", track), element("div", "opened"));
}

function showMoreRecordings() {
  const list = byId("recordings");
  list.append(...wantedRecordings.slice(list.children.length, list.children.length + RECORDINGS_AT_ONCE).map(recordingCard));
  byId("more-recordings").hidden = list.children.length === wantedRecordings.length;
  byId("recording-count").textContent = `Showing ${list.children.length} of ${wantedRecordings.length} recordings`;
}

function refreshRecordings() {
  const [wanted, only] = [byId("recording-name").value.trim().toLowerCase(), byId("timeline-run")?.value];
  wantedRecordings = recordings
    .map(({ name, runs }) => ({ name, runs: runs.filter(([run]) => !only || String(run) === only) }))
    .filter(({ name, runs }) => runs.length && name.toLowerCase().includes(wanted));
  byId("recordings").replaceChildren();
  showMoreRecordings();
}

byId("recording-name").form.addEventListener("input", refreshRecordings);
byId("recording-name").form.addEventListener("submit", (event) => event.preventDefault());
byId("more-recordings").addEventListener("click", showMoreRecordings);
refreshRecordings();
