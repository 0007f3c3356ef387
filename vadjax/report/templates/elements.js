// Text reaches the page only as text nodes and attribute values, so no name can become markup.

const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const figure = (value) => String(Number(value.toPrecision(3)));

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.replaceChildren(...children.filter(Boolean));
  return node;
}

const fill = (id, ...children) => filled(byId(id), {}, children);
const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function clock(seconds, decimals = 1) {
  const rounded = Number(seconds.toFixed(decimals));
  const minutes = Math.floor(rounded / 60);
  const head = minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}`;
  return `${head}:${(rounded % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0")}`;
}

// Marks one row of a list, and scrolls the list but not the page. Tab stops once in each list.
function markRow(list, row) {
  const focused = list.contains(document.activeElement);
  for (const other of list.children) {
    other.removeAttribute("aria-current");
    other.tabIndex = other === (row ?? list.firstChild) ? 0 : -1;
  }
  if (!row) return;
  row.setAttribute("aria-current", "true");
  if (focused) row.focus({ preventScroll: true });
  list.scrollTop = clamp(list.scrollTop, row.offsetTop + row.offsetHeight - list.clientHeight, row.offsetTop);
  list.scrollLeft = clamp(list.scrollLeft, row.offsetLeft + row.offsetWidth - list.clientWidth, row.offsetLeft);
}

function stepRow(list, direction) {
  const rows = [...list.children].filter((row) => !row.hidden);
  const current = rows.findIndex((row) => row.hasAttribute("aria-current"));
  rows[current < 0 ? 0 : current + direction]?.click();
}
