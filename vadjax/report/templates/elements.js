// Text reaches the page only as text nodes and attribute values, so no name can become markup.

const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const figure = (value) => String(Number(value.toPrecision(3)));
const capital = (words) => words.replace(/^./, (letter) => letter.toUpperCase());
const kindName = (kind) => capital(kind.replaceAll("_", " "));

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
const tag = (words, tint = "") => html("span", { class: `tag ${tint}` }, words);

function clock(seconds, decimals = 1) {
  const rounded = Number(seconds.toFixed(decimals));
  const minutes = Math.floor(rounded / 60);
  const head = minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}`;
  return `${head}:${(rounded % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0")}`;
}

// How often each value comes, as the options of a menu whose first one stands for all.
function countedOptions(all, values, name = String) {
  const counts = new Map();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return [new Option(all, ""), ...[...counts].map(([value, count]) => new Option(`${name(value)} (${count})`, value))];
}

// A value that the menu lacks gives its first option.
function setMenu(id, value) {
  byId(id).value = value;
  if (byId(id).selectedIndex < 0) byId(id).selectedIndex = 0;
}
