"use strict";
const byId = (id) => document.getElementById(id);
const form = JSON.parse(byId("form").textContent);
const questions = form.questions;
const STORAGE_KEY = `hsri-eval form ${form.id} person ${form.person}`;
const START = -1;
const END = questions.length;

// `answers` holds each question's chosen keys or its text. Like `seconds`, it is keyed by the question's id.
const blank = () => ({ place: START, answers: {}, seconds: {} });
let state = restore();
let shownSince = null;
let clipUrls = [];

function restore() {
  try {
    return JSON.parse(localStorage.getItem(STORAGE_KEY)) ?? blank();
  } catch {
    return blank();
  }
}

// Time counts only while the question is on screen.
function countTime() {
  const question = questions[state.place];
  const now = performance.now();
  if (question && shownSince !== null) {
    state.seconds[question.id] = (state.seconds[question.id] ?? 0) + (now - shownSince) / 1000;
  }
  shownSince = document.hidden ? null : now;
}

function keep() {
  countTime();
  try {
    localStorage.setItem(STORAGE_KEY, JSON.stringify(state));
  } catch {
    byId("unkept").hidden = false;
  }
}

function replyTo(question) {
  const answer = state.answers[question.id] ?? "";
  return Array.isArray(answer) ? answer.map((key) => `(${key})`).join(", ") : answer.trim();
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function frame(url, number) {
  const button = element("button", { title: "Enlarge" }, element("img", { src: url, alt: `Picture ${number}` }));
  button.setAttribute("aria-pressed", false);
  button.onclick = () => button.setAttribute("aria-pressed", button.getAttribute("aria-pressed") === "false");
  return button;
}

// Some phones play no video from a data URL.
function clip(url) {
  const bytes = Uint8Array.from(atob(url.split(",")[1]), (character) => character.charCodeAt(0));
  const src = URL.createObjectURL(new Blob([bytes], { type: "video/mp4" }));
  clipUrls.push(src);
  return element("video", { src, controls: true, muted: true, autoplay: true, playsInline: true });
}

function message(parts) {
  const box = element("div");
  let pictures = 0;
  for (const [kind, content] of parts) {
    if (kind === "video") {
      box.append(clip(content));
    } else if (kind === "image") {
      if (box.lastChild?.className !== "frames") box.append(element("div", { className: "frames" }));
      box.lastChild.append(frame(content, ++pictures));
    } else if (content.trim()) {
      box.append(element("p", { className: "text" }, content.trim()));
    }
  }
  return box;
}

function fields(question) {
  const answer = state.answers[question.id];
  if (!question.options.length) return [element("textarea", { value: answer ?? "", ariaLabel: "Your answer" })];
  const type = question.multiple ? "checkbox" : "radio";
  return question.options.map(([key, text]) => {
    const input = element("input", { type, name: "option", value: key, checked: answer?.includes(key) ?? false });
    return element("label", {}, input, `(${key}) ${text}`);
  });
}

function showCount() {
  const count = questions.filter(replyTo).length;
  byId("progress").value = count;
  byId("count").textContent = `${count} of ${END} answered`;
  byId("summary").textContent = `You have answered ${count} of ${END}.`;
}

function show() {
  const question = questions[state.place];
  const [atStart, atEnd] = [state.place === START, state.place === END];
  const visible = {
    start: atStart,
    question,
    end: atEnd,
    next: !atEnd,
    save: !atStart,
    back: !atStart,
    clear: question,
    skipped: atEnd && !questions.every(replyTo),
    erase: !question && questions.some(replyTo),
  };
  for (const [id, isVisible] of Object.entries(visible)) byId(id).hidden = !isVisible;
  byId("heading").textContent = atStart ? "Before you start" : atEnd ? "Save your answers" : `Question ${state.place + 1} of ${END}`;
  byId("next").textContent = atStart ? "Start" : "Next";
  byId("save").className = atEnd ? "primary" : "";
  byId("saved").textContent = "";
  byId("legend").textContent = question?.multiple ? "Your answer: one or more" : "Your answer";
  clipUrls.forEach((url) => URL.revokeObjectURL(url));
  clipUrls = [];
  byId("messages").replaceChildren(...(question?.messages.map(message) ?? []));
  byId("answer").replaceChildren(...(question ? fields(question) : []));
  showCount();
  (byId("answer").querySelector("textarea") ?? byId("heading")).focus({ preventScroll: true });
  scrollTo(0, 0);
}

function goTo(place) {
  countTime();
  state.place = place;
  keep();
  show();
}

function save() {
  keep();
  const answers = questions.filter(replyTo).map((question) => ({
    item: question.id,
    reply: replyTo(question),
    seconds: Number((state.seconds[question.id] ?? 0).toFixed(2)),
  }));
  const text = JSON.stringify({ kind: "hsri-eval answers", form: form.id, person: form.person, answers }, null, 1);
  const download = `answers-${form.id}-person-${form.person}.json`;
  element("a", { download, href: URL.createObjectURL(new Blob([text], { type: "application/json" })) }).click();
  byId("saved").textContent = `Look for ${download} among your downloads.`;
}

byId("answer").oninput = () => {
  const chosen = [...byId("answer").querySelectorAll(":checked")].map((input) => input.value);
  state.answers[questions[state.place].id] = byId("answer").querySelector("textarea")?.value ?? chosen;
  keep();
  showCount();
};
byId("next").onclick = () => goTo(state.place + 1);
byId("back").onclick = () => goTo(state.place - 1);
byId("skipped").onclick = () => goTo(questions.findIndex((question) => !replyTo(question)));
byId("save").onclick = save;
byId("clear").onclick = () => {
  delete state.answers[questions[state.place].id];
  goTo(state.place);
};
byId("erase").onclick = () => {
  if (!confirm("Erase all your answers from this browser? A file that you have saved is not changed.")) return;
  state = blank();
  goTo(START);
};

document.addEventListener("keydown", (event) => {
  const withControl = event.ctrlKey || event.metaKey;
  const isWriting = event.target.matches("textarea");
  if (event.key === "Enter") {
    if (event.target.matches("button, video") || (isWriting && !withControl)) return;
    event.preventDefault();
    // A key that is held down would skip questions.
    if (!event.repeat) byId(state.place === END ? "save" : "next").click();
  } else if (event.key.length === 1 && !isWriting && !withControl && !event.altKey && !event.repeat) {
    const inputs = [...byId("answer").querySelectorAll("input")];
    const named = inputs.filter((input) => input.value.toLowerCase().startsWith(event.key.toLowerCase()));
    if (named.length !== 1) return;
    named[0].focus();
    named[0].click();
  }
});
document.addEventListener("visibilitychange", keep);
// If the page is open twice, neither copy may overwrite the other's answers with older ones.
addEventListener("storage", (event) => {
  if (event.key !== STORAGE_KEY) return;
  state = restore();
  show();
});
goTo(state.place);
