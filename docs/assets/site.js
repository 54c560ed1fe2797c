// The search takes a leading hyphen to mean "without this word", so a flag would find nothing.
document.querySelector(".md-search__input").addEventListener("input", ({ target }) => {
  const withoutHyphens = target.value.replace(/(^|\s)--(?=\w)/g, "$1");
  if (withoutHyphens !== target.value) target.value = withoutHyphens;
});
