"use strict";
// Every string reaches the page as a text node, so nothing in a reply or a transcript can become markup.

const PAGE = 25;
const LABELS = {
  task: "Task",
  outcome: "Outcome",
  gold: "Gold",
  chosen: "Chosen",
  status: "Status",
  reason: "Reason",
  method: "Answer reached",
  verdict: "Judge's verdict",
  finding: "Audit's finding",
  rounds: "Rotations or samples",
};
const byId = (id) => document.getElementById(id);
const { index, items, parts, sheets } = JSON.parse(byId("held").textContent);
const runNames = [...(byId("run")?.options ?? [])].slice(1).map((option) => option.text);
const held = index.runs.map(() => new Map());
for (const [run, at, ...places] of items) held[run].set(at, { places });
const outcomes = index.results.map(([facets, line, choice]) => ({ facets, line, choice: String(choice), verdict: facets[0][1] }));
const results = index.entries.map(([place, reply]) => ({ ...outcomes[place], reply }));
let matches = [];
let shownFor = null;

// An entry is one item in one run: the run's number, and the item's place in the index.
const resultOf = ({ run, at }) => results[index.runs[run][at]];
const isHeld = ({ run, at }) => held[run].has(at);
const confidenceOf = ({ run, at }) => index.confidence[run]?.[at] ?? -1;
const isScored = (entry) => ["right", "partial", "wrong"].includes(resultOf(entry)?.verdict);

// Runs share an item's parts, which are put together when the item is first shown or searched.
function textOf({ run, at }) {
  const stored = held[run].get(at);
  if (stored && !stored.item) {
    stored.item = Object.assign({}, ...stored.places.map((place) => parts[place]));
    for (const name of ["system", "prompt"]) stored.item[name] = stored.item[name].map((place) => parts[place]).join("\n\n");
  }
  return stored?.item;
}

function searchedText(entry) {
  const item = textOf(entry);
  if (!item) return resultOf(entry).reply?.toLowerCase() ?? "";
  const later = [...(item.rounds ?? []).map((round) => round[2]), ...(item.judged ?? []).flat()];
  const texts = [item.system, item.prompt, ...item.options.flat(), item.reply?.join(""), item.first_reply, item.thinking, item.reason, ...later];
  return (item.searched ??= texts.join("\n").toLowerCase());
}

function partner(entry) {
  const other = { run: Number(byId("versus")?.value || entry.run), at: entry.at };
  return other.run !== entry.run && isScored(entry) && isScored(other) ? other : null;
}

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

const titled = (title, ...children) => [element("h4", "", title), ...children];

const definition = (term) => element("div", "", element("dt", "", term), " ", element("dd", "", index.terms[term]));
const definitions = (terms) => terms.filter((term) => Object.hasOwn(index.terms, term)).map(definition);
const DEFINED = ["status", "reason", "method", "finding"];

function statusTerms(entry) {
  const terms = resultOf(entry).facets.filter(([name, value]) => DEFINED.includes(name) && value !== "answered");
  return element("dl", "terms", ...definitions(terms.map(([, value]) => value)));
}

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

function judged(item) {
  const heads = ["References", "Answer", "Verdict", "Quote"].map((title) => element("th", "label", title));
  const rows = item.judged.map((texts) => element("tr", "", ...texts.map((text) => element("td", "label", text))));
  return titled("The judge", element("table", "judged", element("tr", "", ...heads), ...rows));
}

function options(item) {
  if (item.graded) return item.graded.flatMap(([title, text]) => titled(title, element("pre", "", text)));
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
  const outside = `${item.outside}% of the probability fell outside the keys, and is left out of these figures.`;
  return titled(title, element("div", "scroll", element("table", "options", ...rows)), item.outside ? element("p", "note outside", outside) : "");
}

function rounds(item) {
  if (!item.rounds) return [];
  const rows = item.rounds.map(([verdict, line, text]) =>
    element("tr", "", element("td", `label ${verdict}`, verdict), element("td", "label", line), element("td", "label", text)),
  );
  return titled("Each rotation or sample, from the first", element("div", "scroll", element("table", "rounds", ...rows)));
}

function outcome(entry) {
  const item = textOf(entry);
  if (!item) {
    const { line, reply: text } = resultOf(entry);
    const lacking = element("p", "note", `${line}. The page has no room for this item's ${text === null ? "text" : "prompt"}.`);
    return [...reply({ reply: text === null ? null : [text, "", ""], finish: "stop", first_reply: null, thinking: null }), lacking, statusTerms(entry)];
  }
  if (item.judged) return [...reply(item), ...judged(item), statusTerms(entry)];
  const how = [item.status, item.method && `by ${item.method}`, item.reason].filter(Boolean).join(" · ");
  return [...reply(item), ...titled("Extraction", element("p", "how", how), statusTerms(entry)), ...options(item), ...rounds(item)];
}

function titledOutcome(entry) {
  const { verdict } = resultOf(entry);
  return [element("h3", verdict, `${runNames[entry.run]}: ${verdict}`), ...outcome(entry)];
}

function question(entry) {
  const item = textOf(entry);
  if (!item) return [];
  const [task, meaning] = item.task;
  return [
    ...(meaning ? titled(`Task: ${task}`, element("p", "note", meaning)) : []),
    ...frames(item),
    ...(item.system ? titled("System message", element("pre", "system", item.system)) : []),
    ...titled("Prompt", element("pre", "prompt", item.prompt)),
  ];
}

// Two runs that were asked alike show the question once.
function questions(entry, other) {
  const [own, theirs] = [textOf(entry), textOf(other)];
  if (["system", "prompt", "frames", "sheet"].every((name) => own?.[name] === theirs?.[name])) return [question(entry)];
  return [entry, other].map((one) => [element("h3", "", `What ${runNames[one.run]} was asked`), ...question(one)]);
}

function follow(event) {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.pushState(null, "", event.currentTarget.href);
  restore();
  byId("items").scrollIntoView();
}

function link({ run, at }, other) {
  const href = `?${new URLSearchParams({ item: index.ids[at], ...(byId("run") && { run }), ...(other && { versus: other.run }) })}#items`;
  const made = Object.assign(element("a", "", "Link to this item"), { href });
  made.addEventListener("click", follow);
  return element("p", "link", made);
}

function detail(entry) {
  const other = partner(entry);
  const columns = other ? [titledOutcome(entry), titledOutcome(other), ...questions(entry, other)] : [question(entry), outcome(entry)];
  const shown = columns.filter((column) => column.length).map((column) => element("div", "", ...column));
  if (shown.length === 3) shown[2].className = "of-both";
  return element("div", "detail", ...shown, link(entry, other));
}

function glance(entry, ...names) {
  const [{ verdict, line, reply: short }, item] = [resultOf(entry), textOf(entry)];
  const confidence = confidenceOf(entry);
  return element(
    "span",
    "glance",
    element("span", `verdict ${isScored(entry) ? verdict : ""}`, verdict),
    ...names,
    runNames.length > 1 ? element("span", "muted", runNames[entry.run]) : "",
    element("span", "glimpse", (item?.reply?.join("") ?? short ?? item?.reason ?? "").slice(0, 200)),
    confidence < 0 ? "" : element("span", "confidence", `${(confidence / 100).toFixed(1)}% sure`),
    element("span", "", line),
  );
}

function row(entry) {
  const [other, id] = [partner(entry), element("code", "", index.ids[entry.at])];
  const made = element("details", "item", element("summary", "", ...(other ? [id, glance(entry), glance(other)] : [glance(entry, id)])));
  made.addEventListener("toggle", () => made.append(detail(entry)), { once: true });
  return made;
}

function showMore() {
  const list = byId("list");
  list.append(...matches.slice(list.children.length, list.children.length + PAGE).map(row));
  byId("more").hidden = list.children.length === matches.length;
}

function passing(kinds) {
  const names = new Set(kinds.flat().map(([name]) => name));
  const chosen = filters.filter(({ id, value }) => value && names.has(id));
  return kinds.map((facets) => chosen.every(({ id, value }) => facets.some(([name, facet]) => name === id && facet === value)));
}

function filtered(linked) {
  const wanted = byId("search").value.trim().toLowerCase();
  const [goodKind, goodResult] = [passing(index.kinds), passing(results.map((result) => result.facets))];
  const isFound = (entry) => index.ids[entry.at].toLowerCase().includes(wanted) || searchedText(entry).includes(wanted);
  const entries = [];
  index.runs.forEach((codes, run) => {
    if (byId("run")?.value && byId("run").value !== String(run)) return;
    codes.forEach((code, at) => {
      const passes = goodResult[code] && goodKind[index.kind[at]] && (linked === null || index.ids[at] === linked);
      if (passes && (!wanted || isFound({ run, at }))) entries.push({ run, at });
    });
  });
  return entries;
}

function ordered(entries) {
  const heldFirst = [...entries.filter(isHeld), ...entries.filter((entry) => !isHeld(entry))];
  if (!byId("order")?.value) return heldFirst;
  const errorsFirst = (left, right) => (resultOf(right).verdict === "wrong") - (resultOf(left).verdict === "wrong");
  return heldFirst.sort((left, right) => errorsFirst(left, right) || confidenceOf(right) - confidenceOf(left));
}

function refresh() {
  const linked = new URLSearchParams(location.search).get("item");
  const number = (count) => count.toLocaleString("en");
  let entries = filtered(linked);
  let count = `${number(entries.length)} of ${number(total)} items`;
  if (byId("versus")?.value && linked === null) {
    const paired = entries.filter(partner);
    entries = paired.filter((entry) => resultOf(entry).choice !== resultOf(partner(entry)).choice);
    count = `The answers differ on ${number(entries.length)} of the ${number(paired.length)} items that both runs scored`;
  }
  matches = ordered(entries);
  const defined = definitions(filters.filter(({ id }) => DEFINED.includes(id)).map(({ value }) => value));
  byId("filter-terms").replaceChildren(...defined);
  byId("filter-terms").hidden = !defined.length;
  byId("count").textContent = linked !== null && !matches.length ? `These runs have no item ${linked}.` : count;
  byId("all").hidden = linked === null && !controls.some((control) => control.value);
  byId("save").disabled = !matches.length;
  byId("list").replaceChildren();
  showMore();
  if (linked !== null) for (const listed of byId("list").children) listed.open = true;
}

function saveIds() {
  const ids = [...new Set(matches.map(({ at }) => index.ids[at]))];
  const href = URL.createObjectURL(new Blob([JSON.stringify(ids, null, 1)], { type: "application/json" }));
  Object.assign(element("a", ""), { href, download: "ids.json" }).click();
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
  const before = new URLSearchParams(location.search);
  const query = new URLSearchParams(location.search);
  query.delete("item");
  for (const { id, value } of controls) {
    if (value) query.set(id, value);
    else query.delete(id);
  }
  const isStillTyping = before.has("search") && query.has("search") && before.get("search") !== query.get("search");
  history[isStillTyping ? "replaceState" : "pushState"](null, "", `?${query}#items`);
  shownFor = location.search;
  refresh();
}

function addFilters() {
  const values = new Map(Object.keys(LABELS).map((name) => [name, new Set()]));
  for (const [name, value] of [...index.kinds.flat(), ...outcomes.flatMap((result) => result.facets)]) {
    values.set(name, (values.get(name) ?? new Set()).add(value));
  }
  return [...values].filter(([, choices]) => choices.size).map(([name, choices]) => {
    const sorted = [...choices].sort((left, right) => left.localeCompare(right, "en", { numeric: true }));
    const select = Object.assign(element("select", "", new Option("all", "")), { id: name });
    for (const value of sorted) select.add(new Option(value, value));
    const label = LABELS[name] ?? (name === "cluster" ? index.cluster : name.slice("by-".length).replaceAll("_", " "));
    (byId("order") ?? byId("search")).parentElement.before(element("label", "", label[0].toUpperCase() + label.slice(1), select));
    return select;
  });
}

const filters = addFilters();
const controls = [byId("run"), ...filters, byId("versus"), byId("order"), byId("search")].filter(Boolean);
const total = index.runs.reduce((sum, codes) => sum + codes.filter((code) => code >= 0).length, 0);
for (const control of controls) control.addEventListener(control.id === "search" ? "input" : "change", remember);
for (const cell of document.querySelectorAll(".to-items")) cell.addEventListener("click", follow);
byId("search").form.addEventListener("submit", (event) => event.preventDefault());
byId("all").addEventListener("click", () => {
  byId("search").form.reset();
  remember();
});
byId("save").addEventListener("click", saveIds);
byId("more").addEventListener("click", showMore);
addEventListener("popstate", () => {
  if (location.search !== shownFor) restore();
});
restore();
