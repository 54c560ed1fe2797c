"use strict";
// Every string reaches the page as a text node, so nothing in a reply or a transcript can become markup.

const PAGE = 25;
const byId = (id) => document.getElementById(id);
const { items, sheets } = JSON.parse(byId("held").textContent);
const filters = ["run", "task", "outcome", "status"].map(byId).filter(Boolean);
const controls = [...filters, byId("versus"), byId("search")].filter(Boolean);
const runNames = [...(byId("run")?.options ?? [])].slice(1).map((option) => option.text);
const searched = items.map((item) =>
  [item.id, item.prompt, ...item.options.flat(), item.reply?.join(""), item.first_reply, item.follow_up_reply, item.thinking, item.reason].join("\n").toLowerCase(),
);
let matches = [];
let shownFor = null;

// Runs with other seeds give an id other options, and a rotated run gives the same options other keys.
const texts = (item, keys) => JSON.stringify(item.options.filter(([key]) => keys.includes(key)).map(([, text]) => text).sort());
const substance = (item) => [item.id, texts(item, item.options.map(([key]) => key)), texts(item, item.gold)].join("\n");
const scored = new Map(items.filter((item) => item.outcome !== "not scored").map((item) => [`${item.run} ${substance(item)}`, item]));
const partner = (item, run) => (item.outcome === "not scored" || String(item.run) === run ? undefined : scored.get(`${run} ${substance(item)}`));
const differ = (one, other) => texts(one, one.answer) !== texts(other, other.answer);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

const titled = (title, ...children) => [element("h4", "", title), ...children];

function frames(item) {
  if (!item.frames) return [];
  const parts = titled("Frames", element("p", "note", item.frames));
  if (Number.isInteger(item.sheet)) {
    const src = `data:image/jpeg;base64,${sheets[item.sheet]}`;
    parts.splice(1, 0, Object.assign(new Image(), { src, alt: "A contact sheet of the clip" }));
  }
  return parts;
}

function reply(item) {
  if (!item.reply) return [];
  const [before, evidence, after] = item.reply;
  const text = element("pre", "reply", before, evidence && element("mark", "", evidence), after);
  const title = item.finish === "stop" ? "Reply" : `Reply (finish: ${item.finish})`;
  return [
    ...(item.first_reply === null ? [] : titled("First reply", element("pre", "", item.first_reply))),
    ...(item.thinking === null ? [] : titled("Thinking", element("pre", "", item.thinking))),
    ...titled(title, text.textContent ? text : element("p", "note", "The reply is empty.")),
  ];
}

function options(item) {
  const figures = item.probabilities || item.loglikelihoods;
  const rows = item.options.map(([key, text], place) => {
    const gold = item.gold.includes(key);
    const marks = [gold && "gold", item.answer.includes(key) && "chosen"].filter(Boolean).join(", ");
    const cells = [element("td", "label", key), element("td", "label", text)];
    if (figures) cells.push(element("td", "", figures[place]));
    return element("tr", "", ...cells, element("td", gold ? "right" : "wrong", marks));
  });
  const kind = item.probabilities ? "probabilities, in percent" : "log-likelihoods";
  const title = figures ? `Options and their ${kind}` : "Options";
  return titled(title, element("div", "scroll", element("table", "options", ...rows)));
}

function outcome(item) {
  const how = [item.status, item.method && `by ${item.method}`, item.reason].filter(Boolean).join(" · ");
  return [...reply(item), ...titled("Extraction", element("p", "how", how)), ...options(item)];
}

const asked = (item) => [...frames(item), ...titled("Prompt", element("pre", "prompt", item.prompt))];

function link(item) {
  const href = `?${new URLSearchParams({ item: item.id, ...(byId("run") && { run: item.run }) })}#items`;
  const made = Object.assign(element("a", "", "Link to this item"), { href });
  made.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    history.pushState(null, "", href);
    restore();
  });
  return element("p", "link", made);
}

function detail(item) {
  const other = byId("versus")?.value && partner(item, byId("versus").value);
  const side = (one) => [element("h3", one.outcome, `${runNames[one.run]}: ${one.outcome}`), ...outcome(one)];
  const parts = other ? [side(item), side(other), asked(item), asked(other)] : [asked(item), outcome(item)];
  return element("div", "detail", ...parts.map((part) => element("div", "", ...part)), link(item));
}

function row(item) {
  const summary = element(
    "summary",
    "",
    element("span", `verdict ${item.outcome === "not scored" ? "" : item.outcome}`, item.outcome),
    element("code", "", item.id),
    runNames.length > 1 ? element("span", "muted", runNames[item.run]) : "",
    element("span", "glimpse", (item.reply?.join("") ?? item.reason).slice(0, 200)),
    element("span", "", `${item.answer.join(", ") || item.status} · gold ${item.gold.join(", ")}`),
  );
  const made = element("details", "item", summary);
  made.addEventListener("toggle", () => made.append(detail(item)), { once: true });
  return made;
}

function showMore() {
  const list = byId("list");
  list.append(...matches.slice(list.children.length, list.children.length + PAGE).map(row));
  byId("more").hidden = list.children.length === matches.length;
}

function refresh() {
  const linked = new URLSearchParams(location.search).get("item");
  const wanted = byId("search").value.trim().toLowerCase();
  const chosen = filters.filter((filter) => filter.value);
  const versus = byId("versus")?.value;
  const number = (count) => count.toLocaleString("en");
  matches = items.filter(
    (item, place) =>
      (linked === null || item.id === linked) &&
      chosen.every(({ id, value }) => String(item[id]) === value) &&
      searched[place].includes(wanted),
  );
  let count = `${number(matches.length)} of ${number(items.length)} items on this page`;
  if (versus) {
    const paired = matches.filter((item) => partner(item, versus));
    matches = paired.filter((item) => differ(item, partner(item, versus)));
    count = `The answers differ on ${number(matches.length)} of the ${number(paired.length)} scored items that this page holds for both runs`;
  }
  byId("count").textContent = linked !== null && !matches.length ? `This page does not hold the item ${linked}.` : count;
  byId("all").hidden = linked === null;
  byId("list").replaceChildren();
  showMore();
  if (linked !== null) for (const one of byId("list").children) one.open = true;
}

// The address holds the filters, so that they survive Back and a reload.
function restore() {
  const query = new URLSearchParams(location.search);
  for (const control of controls) {
    control.value = query.get(control.id) ?? "";
    if (control.selectedIndex === -1) control.value = "";
  }
  shownFor = location.search;
  refresh();
}

function remember() {
  const [before, query] = [0, 1].map(() => new URLSearchParams(location.search));
  query.delete("item");
  for (const { id, value } of controls) value ? query.set(id, value) : query.delete(id);
  const isStillTyping = before.has("search") && query.has("search") && before.get("search") !== query.get("search");
  history[isStillTyping ? "replaceState" : "pushState"](null, "", `?${query}#items`);
  shownFor = location.search;
  refresh();
}

for (const filter of filters.filter(({ id }) => id !== "run")) {
  const values = [...new Set(items.map((item) => item[filter.id]))].sort();
  filter.append(...values.map((value) => new Option(value, value)));
}
for (const control of controls) control.addEventListener(control.id === "search" ? "input" : "change", remember);
byId("search").form.addEventListener("submit", (event) => event.preventDefault());
byId("all").addEventListener("click", remember);
byId("more").addEventListener("click", showMore);
addEventListener("popstate", () => location.search === shownFor || restore());
restore();
