"use strict";
// Every string reaches the page as a text node, so nothing in a reply or a transcript can become markup.

const PAGE = 25;
const byId = (id) => document.getElementById(id);
const { items, sheets } = JSON.parse(byId("held").textContent);
const filters = ["run", "task", "outcome", "status"].map(byId).filter(Boolean);
const runNames = [...(byId("run")?.options ?? [])].slice(1).map((option) => option.text);
const searched = items.map((item) =>
  [item.id, item.prompt, ...item.options.flat(), item.reply?.join(""), item.first_reply, item.thinking, item.reason].join("\n").toLowerCase(),
);
let matches = [];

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
  const rows = item.options.map(([key, text], place) => {
    const gold = item.gold.includes(key);
    const marks = [gold && "gold", item.answer.includes(key) && "chosen"].filter(Boolean).join(", ");
    const cells = [element("td", "label", key), element("td", "label", text)];
    if (item.loglikelihoods) cells.push(element("td", "", item.loglikelihoods[place]));
    return element("tr", "", ...cells, element("td", gold ? "right" : "wrong", marks));
  });
  const title = item.loglikelihoods ? "Options and their log-likelihoods" : "Options";
  return titled(title, element("div", "scroll", element("table", "options", ...rows)));
}

function detail(item) {
  const how = [item.status, item.method && `by ${item.method}`, item.reason].filter(Boolean).join(" · ");
  return element(
    "div",
    "detail",
    element("div", "", ...frames(item), ...titled("Prompt", element("pre", "prompt", item.prompt))),
    element("div", "", ...reply(item), ...titled("Extraction", element("p", "how", how)), ...options(item)),
  );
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
  const wanted = byId("search").value.trim().toLowerCase();
  const chosen = filters.filter((filter) => filter.value);
  matches = items.filter(
    (item, place) => chosen.every(({ id, value }) => String(item[id]) === value) && searched[place].includes(wanted),
  );
  byId("count").textContent = `${matches.length.toLocaleString("en")} of ${items.length.toLocaleString("en")} items on this page`;
  byId("list").replaceChildren();
  showMore();
}

for (const filter of filters) {
  if (filter.id !== "run") {
    const values = [...new Set(items.map((item) => item[filter.id]))].sort();
    filter.append(...values.map((value) => new Option(value, value)));
  }
  filter.addEventListener("change", refresh);
}
byId("search").addEventListener("input", refresh);
byId("more").addEventListener("click", showMore);
refresh();
