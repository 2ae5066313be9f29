// The page is fully usable without this script.
for (const controls of document.querySelectorAll(".controls")) {
  controls.hidden = false;
  controls.addEventListener("click", ({ target }) => {
    if (!target.matches("button")) return;
    const elements = controls.parentElement.querySelectorAll("details");
    elements.forEach((details, index) => (details.open = target.value === "open" || index === 0));
  });
}

/** Open the collapsed `details` elements around `element`, and return them. */
function expandAncestors(element) {
  const expanded = [];
  for (let parent = element; (parent = parent.parentElement.closest("details:not([open])")); ) {
    parent.open = true;
    expanded.push(parent);
  }
  return expanded;
}

// Some browsers neither expand the ancestors of a link's target nor focus the target.
document.addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="#n"]');
  if (!link) return;
  const node = document.querySelector(link.hash);
  node.closest("section").hidden = false;
  expandAncestors(node);
  if (!node.matches("summary")) node.tabIndex = -1;
});

// Collapsed content is not printed, so expand every section of up to MAX_PRINTED_LINES lines.
const MAX_PRINTED_LINES = 300;
addEventListener("beforeprint", () => {
  const collapsed = [...document.querySelectorAll("section")]
    .filter((section) => section.querySelectorAll("tr, .node").length <= MAX_PRINTED_LINES)
    .flatMap((section) => [...section.querySelectorAll("details:not([open], .charts *)")]);
  const setOpen = (open) => collapsed.forEach((details) => (details.open = open));
  setOpen(true);
  addEventListener("afterprint", () => setOpen(false), { once: true });
});

const tools = document.querySelector(".tools");
tools.hidden = false;

const themeButton = tools.querySelector("button");
themeButton.ariaPressed = matchMedia("(prefers-color-scheme: dark)").matches;
themeButton.addEventListener("click", () => {
  const isDark = themeButton.ariaPressed !== "true";
  themeButton.ariaPressed = isDark;
  document.body.classList.toggle("dark-theme", isDark);
  document.body.classList.toggle("light-theme", !isDark);
});

// A search hides the table rows and profiles that do not match, and marks the nodes that do.
const MAX_EXPANDED_MATCHES = 200;
const normalizeText = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
let searchEntries;
const expandedBySearch = [];
tools.querySelector("input").addEventListener("input", ({ target }) => {
  searchEntries ??= [
    ...document.querySelectorAll(
      ":is(.rules, .ranking, .flags, .importance) tbody tr, #profiles .charts > div, .node",
    ),
  ].map((element) => {
    const labels = [...element.querySelectorAll("tbody th, h3, .condition, .swatch")];
    return [element, normalizeText(labels.map((label) => label.textContent).join("\n"))];
  });
  const query = normalizeText(target.value.trim());
  expandedBySearch.splice(0).forEach((details) => (details.open = false));
  let matchCount = 0;
  for (const [element, text] of searchEntries) {
    const isMatch = query !== "" && text.includes(query);
    if (element.matches(".node")) element.classList.toggle("match", isMatch);
    else element.hidden = query !== "" && !isMatch;
    if (isMatch && ++matchCount <= MAX_EXPANDED_MATCHES) expandedBySearch.push(...expandAncestors(element));
  }
  for (const section of document.querySelectorAll("section")) {
    section.hidden = query !== "" && !searchEntries.some(([e, text]) => text.includes(query) && section.contains(e));
  }
  const status = `${matchCount.toLocaleString("en")} ${matchCount === 1 ? "match" : "matches"}`;
  document.querySelector('[role="status"]').textContent = query && `${status}. Clear the search to see the whole page.`;
});
