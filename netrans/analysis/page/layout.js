// Places the nodes. dagre's time grows much faster than a graph does, so a large graph is laid
// out in sections, one below the other, which end where the fewest edges pass.

const BOX = { width: 190, height: 50 };
const GAP = 28;
const SECTION = { least: 60, most: 140 };
const LONGEST_ROUTED_EDGE = 100; // in nodes; dagre adds a helper node for each row that one crosses

function sectionsOf(nodes) {
  const change = new Array(nodes.length + 1).fill(0);
  nodes.forEach((node, i) => node.reads.forEach((from) => (change[from + 1]++, change[i + 1]--)));
  let open = 0;
  const crossing = change.map((difference) => (open += difference));
  const sections = [];
  for (let start = 0, end; start < nodes.length; start = end) {
    end = Math.min(start + SECTION.most, nodes.length);
    for (let cut = end - 1; end < nodes.length && cut >= start + SECTION.least; cut--) {
      if (crossing[cut] < crossing[end]) end = cut;
    }
    sections.push({ start, end });
  }
  return sections;
}

// Gives each node of the section an x and a y. Returns the edges that lead to them, and the extent.
function layOut(nodes, { start, end }, top) {
  const graph = new dagre.graphlib.Graph().setGraph({ nodesep: GAP, ranksep: GAP });
  const edges = [];
  for (let to = start; to < end; to++) {
    graph.setNode(`n${to}`, { ...BOX });
    for (const from of nodes[to].reads) {
      const edge = { from, to, route: { points: [] } };
      if (from >= start && to - from <= LONGEST_ROUTED_EDGE) {
        graph.setEdge(`n${from}`, `n${to}`, edge.route);
      }
      edges.push(edge);
    }
  }
  dagre.layout(graph);
  const { width, height } = graph.graph();
  const placed = ({ x, y }) => ({ x: x - width / 2, y: y + top });
  for (let i = start; i < end; i++) Object.assign(nodes[i], placed(graph.node(`n${i}`)));
  for (const edge of edges) {
    const [from, to] = [nodes[edge.from], nodes[edge.to]];
    edge.points = [
      { x: from.x, y: from.y + BOX.height / 2 },
      ...edge.route.points.slice(1, -1).map(placed).filter(({ y }, i) => i % 2 && y < to.y),
      { x: to.x, y: to.y - BOX.height / 2 },
    ];
  }
  return { edges, width, bottom: top + height + GAP };
}

function curveThrough([first, ...others]) {
  let last = first;
  const curves = others.map((point) => {
    const middle = (last.y + point.y) / 2;
    const curve = `C${last.x} ${middle} ${point.x} ${middle} ${point.x} ${point.y}`;
    last = point;
    return curve;
  });
  return `M${first.x} ${first.y}${curves.join("")}m-3 -6l3 6l3 -6`;
}
