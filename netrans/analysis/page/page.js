// Draws the graph and answers searches and clicks. The model's text is only ever set as text.

const byId = (id) => document.getElementById(id);
const { title, nodes, matches, rules } = JSON.parse(byId("data").textContent);
const [view, svg, search] = ["view", "graph", "search"].map(byId);
const LABEL_LENGTH = 26;
const MOST_LISTED = 200;
const BLOCKED = "blocks conversion";
const extent = { width: 0, height: 0, zoom: 1 };
let selected = null;
let found = [];

const ruleOf = (node) => (node.match === null ? null : rules[matches[node.match].rule]);
const labelOf = (node) => (node.blocks ? BLOCKED : ruleOf(node)?.name);
const shortened = (text) => (text.length > LABEL_LENGTH ? `…${text.slice(1 - LABEL_LENGTH)}` : text);

function filled(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  for (const child of children.flat()) made.append(child);
  return made;
}
const element = (tag, attributes, ...children) =>
  filled(document.createElement(tag), attributes, children);
const shape = (tag, attributes, ...children) =>
  filled(document.createElementNS(svg.namespaceURI, tag), attributes, children);

// The picture

function drawNode(node) {
  const { width, height } = BOX;
  node.box = shape(
    "g",
    { class: "node", transform: `translate(${node.x} ${node.y})` },
    shape("title", {}, node.name),
    shape("rect", { x: -width / 2, y: -height / 2, width, height, rx: 6, fill: node.colour }),
    shape("text", { class: "op", y: -9 }, shortened(node.op)),
    shape("text", { y: 5 }, shortened(node.name)),
    shape("text", { y: 18 }, shortened(labelOf(node) ?? node.type)),
  );
  node.box.addEventListener("click", () => select(node));
  byId("nodes").append(node.box);
}

function drawEdge({ from, to, points }) {
  const path = shape("path", { d: curveThrough(points) });
  for (const end of [from, to]) nodes[end].paths.push(path);
  byId("edges").append(path);
}

function resize() {
  const { width, height, zoom } = extent;
  const viewBox = `${-width / 2} 0 ${width} ${height}`;
  const before = view.scrollWidth;
  filled(svg, { viewBox, width: width * zoom, height: height * zoom }, []);
  view.scrollLeft += (view.scrollWidth - before) / 2;
}

function zoomBy(factor) {
  const middle = (view.scrollTop + view.clientHeight / 2) / extent.zoom;
  extent.zoom = Math.min(Math.max(extent.zoom * factor, 0.05), 3);
  resize();
  view.scrollTop = middle * extent.zoom - view.clientHeight / 2;
}

async function draw() {
  extent.height = GAP;
  for (const section of sectionsOf(nodes)) {
    const { edges, width, bottom } = layOut(nodes, section, extent.height);
    nodes.slice(section.start, section.end).forEach(drawNode);
    edges.forEach(drawEdge);
    Object.assign(extent, { width: Math.max(extent.width, width + 2 * GAP), height: bottom });
    resize();
    byId("status").textContent = `Drawing: ${section.end} of ${nodes.length} nodes`;
    await new Promise((resume) => setTimeout(resume));
  }
  const chosen = matches.filter((match) => match.chosen).length;
  const blocking = nodes.filter((node) => node.blocks).length;
  byId("status").textContent = `Nodes: ${nodes.length}, chosen matches: ${chosen}, blockers: ${blocking}`;
  find();
  if (selected) reveal(selected);
}

function mark(name, targets) {
  for (const marked of svg.querySelectorAll(`.${name}`)) marked.classList.remove(name);
  for (const target of targets) target?.classList.add(name);
}

function reveal(node) {
  select(node);
  node.box?.scrollIntoView({ block: "center", inline: "center" });
}

// The details of a node

const section = (heading, ...body) => (body.flat().length ? [element("h3", {}, heading), ...body.flat()] : []);
const pairs = (rows) =>
  rows.length
    ? element("table", {}, rows.map((row) => element("tr", {}, row.map((x) => element("td", {}, x)))))
    : [];

function ruleText(rule) {
  const comment = rule.comment ? `% ${rule.comment}\n` : "";
  return [element("p", { class: "quiet" }, rule.location), element("pre", {}, comment + rule.text)];
}

function loser(match) {
  const rule = rules[match.rule];
  const summary = element("summary", {}, `${rule.name}: ${match.verdict}`);
  return element("details", {}, summary, ruleText(rule), pairs(match.bindings));
}

function select(node) {
  selected = node;
  const match = matches[node.match];
  mark("selected", [node.box, ...node.paths]);
  mark("covered", match?.nodes.map((i) => nodes[i].box) ?? []);
  const outputs = node.outputs.map((name) => `, the output ${name}`).join("");
  byId("details").replaceChildren(
    element("h2", {}, node.name),
    element("p", {}, `${node.op}, ${node.type}${outputs}`),
    ...(node.problem ? [element("p", { class: "problem" }, node.problem)] : []),
    ...section("Rule", match ? ruleText(ruleOf(node)) : []),
    ...section("Bindings", pairs(match?.bindings ?? [])),
    ...section("Layers", (match?.layers ?? []).map((layer) => element("pre", {}, layer))),
    ...section("Other matches", node.matches.filter((other) => other !== match).map(loser)),
    ...section("Inputs", pairs(node.inputs)),
    ...section("Attributes", pairs(node.attrs)),
  );
}

// The list: rules while nothing is searched for, and then the nodes that were found

function entry(colour, text, note, action) {
  const swatch = element("span", { class: "swatch" });
  swatch.style.background = colour;
  const button = element("button", {}, swatch, text, element("span", { class: "quiet" }, note));
  button.addEventListener("click", action);
  return element("li", {}, button);
}

function legend() {
  const groups = new Map();
  for (const node of nodes.filter(labelOf)) {
    if (!groups.has(labelOf(node))) groups.set(labelOf(node), []);
    groups.get(labelOf(node)).push(node);
  }
  const weight = ([label, members]) => (label === BLOCKED ? Infinity : members.length);
  return [...groups]
    .sort((a, b) => weight(b) - weight(a))
    .map(([label, members]) =>
      entry(members[0].colour, label, members.length, () => {
        search.value = label;
        show(members);
        reveal(members[0]);
      }),
    );
}

function show(members) {
  found = members;
  mark("found", found.map((node) => node.box));
  byId("found").textContent = search.value ? `Found: ${found.length}. Enter goes to the next.` : "";
  const listed = found.slice(0, MOST_LISTED);
  const entries = listed.map((node) => entry(node.colour, node.name, node.op, () => reveal(node)));
  byId("list").replaceChildren(...(search.value ? entries : legend()));
}

function find() {
  const wanted = search.value.trim().toLowerCase();
  show(wanted ? nodes.filter((node) => node.words.includes(wanted)) : []);
}

// Setting up

for (const node of nodes) {
  const words = [`${node.name}:0`, node.op, labelOf(node) ?? "", ...node.outputs];
  Object.assign(node, { paths: [], matches: [], words: words.join("\n").toLowerCase() });
}
for (const match of matches) for (const i of match.nodes) nodes[i].matches.push(match);
document.title = byId("title").textContent = title;
search.addEventListener("input", find);
search.addEventListener("keydown", ({ key }) => {
  if (key === "Enter" && found.length) reveal(found[(found.indexOf(selected) + 1) % found.length]);
});
byId("larger").addEventListener("click", () => zoomBy(1.4));
byId("smaller").addEventListener("click", () => zoomBy(1 / 1.4));
view.addEventListener("wheel", (event) => {
  if (!event.ctrlKey) return;
  event.preventDefault();
  zoomBy(event.deltaY < 0 ? 1.15 : 1 / 1.15);
});
view.addEventListener("mousemove", ({ buttons, movementX, movementY }) => {
  if (buttons === 1) view.scrollBy(-movementX, -movementY);
});
find();
draw();
