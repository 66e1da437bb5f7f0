// Draws the graph page. Every name is set as text, never as markup.

/** @typedef {{started: number | null, applied: number | null, ended: number | null, failed: boolean, outcome: string}} Span */
/** @typedef {{id: string, kind: string, namespace: string, name: string, bundle: string, stage: number, place: string, span: Span | null}} Item */
/** @typedef {[from: number, to: number, untilReady: number, reason: number]} Edge */
/** @typedef {{name: string | null, objects: Item[], edges: Edge[], dropped: Edge[], reasons: string[], chain: number[]}} Data */
/** @typedef {{element: HTMLDetailsElement, members: number[], size: HTMLElement, body: HTMLElement}} Card */

/** A search opens the bundles that it matches, unless that would fill the page. */
const MOST_OPENED = 150;

/** @type {Data} */
const data = JSON.parse(byId("data").textContent ?? "");
const objects = data.objects;
const isRun = objects.some((item) => item.span !== null);
const chainName = isRun ? "critical path" : "longest chain";
const total = objects.reduce((most, item) => Math.max(most, item.span?.ended ?? 0), 1);
const search = /** @type {HTMLInputElement} */ (byId("search"));
const everything = /** @type {HTMLInputElement} */ (byId("everything"));
const prerequisites = groupBy(data.edges, (edge) => edge[1]);
const dependents = groupBy(data.edges, (edge) => edge[0]);

/** @type {Card[]} */
const cards = [];
/** @type {Card[]} By object. */
const cardOf = [];
/** @type {number | null} */
let selected = null;
/** @type {boolean[]} By object. */
let matches = objects.map(() => true);

/** @param {string} id @returns {HTMLElement} */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {string} className @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function make(tag, className, children = []) {
  const element = document.createElement(tag);
  element.className = className;
  children.forEach((child) => element.append(child));
  return element;
}

/**
 * @template T, Key
 * @param {Iterable<T>} items @param {(item: T) => Key} keyOf @returns {Map<Key, T[]>}
 */
function groupBy(items, keyOf) {
  /** @type {Map<Key, T[]>} */
  const groups = new Map();
  for (const item of items) {
    const group = groups.get(keyOf(item)) ?? [];
    groups.set(keyOf(item), group);
    group.push(item);
  }
  return groups;
}

/** @param {number} number @param {string} noun @returns {string} */
function count(number, noun) {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {number} milliseconds @returns {string} */
function duration(milliseconds) {
  return milliseconds < 1000 ? `${Math.round(milliseconds)} ms` : `${(milliseconds / 1000).toFixed(1)} s`;
}

/** @param {number} index @param {boolean} withKind @returns {HTMLButtonElement} */
function objectButton(index, withKind) {
  const { id, kind, namespace, name, span } = objects[index];
  const label = namespace ? `${namespace}/${name}` : name;
  const button = make("button", "object", withKind ? [make("span", "kind", [`${kind} `]), label] : [label]);
  button.classList.toggle("failed", span?.failed ?? false);
  button.title = id;
  button.dataset.index = String(index);
  button.addEventListener("click", () => select(index));
  return button;
}

/** @param {string} bundle @param {number[]} members @returns {HTMLDetailsElement} */
function makeCard(bundle, members) {
  const kinds = [...groupBy(members, (index) => objects[index].kind)].sort((one, other) => other[1].length - one[1].length);
  const overview = kinds.map(([kind, group]) => `${group.length} ${kind}`).join(", ");
  const [size, body] = [make("span", "size"), make("div", "members")];
  const summary = make("summary", "", [make("b", "", [bundle]), " ", size, make("span", "kinds", [overview])]);
  summary.title = `${bundle}: ${overview}`;
  const card = { element: make("details", "card", [summary, body]), members, size, body };
  card.element.addEventListener("toggle", () => {
    fill(card);
    markSoon();
  });
  cards.push(card);
  members.forEach((index) => (cardOf[index] = card));
  return card.element;
}

/** A card's objects are made when it is first opened, which keeps a large stack quick. @param {Card} card */
function fill(card) {
  if (!card.element.open || card.body.hasChildNodes()) return;
  for (const [kind, group] of groupBy(card.members.filter((index) => matches[index]), (index) => objects[index].kind)) {
    const buttons = make("div", "", group.map((index) => objectButton(index, false)));
    card.body.append(make("div", "group", [make("h4", "", [kind]), buttons]));
  }
}

function drawStages() {
  const stages = [...groupBy(objects.keys(), (index) => objects[index].stage)].sort((one, other) => one[0] - other[0]);
  for (const [stage, members] of stages) {
    const bundles = [...groupBy(members, (index) => objects[index].bundle)].sort((one, other) => (one[0] < other[0] ? -1 : 1));
    const heading = make("div", "", [make("h3", "", [`Stage ${stage}`]), make("span", "kinds", [count(members.length, "object")])]);
    const row = make("div", "cards", bundles.map(([bundle, group]) => makeCard(bundle, group)));
    byId("stages").append(make("div", "stage", [heading, row]));
  }
  const sizes = [
    count(objects.length, "object"),
    count(new Set(objects.map((item) => item.bundle)).size, "bundle"),
    count(stages.length, "stage"),
    count(data.edges.length, "edge"),
  ];
  const failed = objects.filter((item) => item.span?.failed).length;
  byId("summary").textContent = [...sizes, ...(isRun ? [`took ${duration(total)}`] : []), ...(failed ? [`${failed} failed`] : [])].join(" · ");
}

/** @param {string} className @param {number} from @param {number} to @returns {HTMLElement} */
function bar(className, from, to) {
  const element = make("i", className);
  element.style.left = `${(100 * from) / total}%`;
  element.style.width = `${(100 * (to - from)) / total}%`;
  return element;
}

function drawTimeline() {
  const showsAll = everything.checked || search.value.trim() !== "";
  const rows = objects.flatMap(({ span }, index) => {
    if (span === null || span.started === null || !matches[index]) return [];
    return showsAll || span.failed || data.chain.includes(index) ? [{ index, span, started: span.started }] : [];
  });
  rows.sort((one, other) => one.started - other.started || objects[one.index].stage - objects[other.index].stage);
  const elements = rows.map(({ index, span, started }) => {
    const ended = span.ended ?? started;
    const applied = span.applied ?? ended;
    const bars = span.failed ? [bar("broken", started, ended)] : [bar("waiting", applied, ended), bar("applying", started, applied)];
    const track = make("div", "track", bars);
    track.title = span.outcome;
    return make("div", "row", [objectButton(index, true), track, make("span", "size", [duration(ended - started)])]);
  });
  byId("timeline").replaceChildren(make("div", "", elements));
}

/** @param {Edge} edge @returns {string} */
function why(edge) {
  return `until ${edge[2] ? "ready" : "applied"}: ${data.reasons[edge[3]]}`;
}

/** @param {string} title @param {Edge[]} edges @param {(edge: Edge) => number} other @returns {HTMLElement} */
function edgeList(title, edges, other) {
  const list = make("div", "", [make("h3", "", [`${title} (${edges.length})`])]);
  for (const [reason, group] of groupBy(edges, why)) {
    list.append(make("p", "reason", [reason]), make("div", "", group.map((edge) => objectButton(other(edge), true))));
  }
  return list;
}

/** @returns {HTMLElement[]} */
function chainPanel() {
  const steps = data.chain.map((index, at) => {
    const edge = prerequisites.get(index)?.find(([from]) => from === data.chain[at - 1]);
    const reason = edge ? [make("p", "reason", [`waits for ${at} ${why(edge)}`])] : [];
    return make("li", "", [objectButton(index, true), ...reason]);
  });
  const meaning = isRun ? "These decided how long the run took." : "No chain of waiting is longer.";
  return [make("h2", "", [`The ${chainName}`]), make("p", "facts", [`${meaning} Select any object to see its edges.`]), make("ol", "", steps)];
}

/** @param {number} index @returns {HTMLElement[]} */
function objectPanel(index) {
  const { id, bundle, stage, place, span } = objects[index];
  const back = make("button", "back", [`Back to the ${chainName}`]);
  back.addEventListener("click", () => select(null));
  const timing = span?.started == null ? "" : `, from ${duration(span.started)} to ${duration(span.ended ?? span.started)}`;
  const facts = [`bundle ${bundle}, stage ${stage}`, place, ...(span ? [span.outcome + timing] : [])];
  const dropped = data.dropped.filter(([from, to]) => from === index || to === index);
  return [
    back,
    make("h2", "", [id]),
    ...facts.map((fact) => make("p", "facts", [fact])),
    edgeList("It waits for", prerequisites.get(index) ?? [], (edge) => edge[0]),
    edgeList("These wait for it", dependents.get(index) ?? [], (edge) => edge[1]),
    ...(dropped.length ? [edgeList("Dropped, as they would close a cycle", dropped, ([from, to]) => (from === index ? to : from))] : []),
  ];
}

/** @param {number | null} index */
function select(index) {
  selected = index;
  byId("panel").replaceChildren(...(index === null ? chainPanel() : objectPanel(index)));
  byId("panel").scrollTop = 0;
  history.replaceState(null, "", index === null ? "#" : `#${encodeURIComponent(objects[index].id)}`);
  if (index !== null) {
    if (!matches[index]) {
      search.value = "";
      filter();
    }
    const card = cardOf[index];
    card.element.open = true;
    fill(card);
    const button = card.body.querySelector(`[data-index="${index}"]`);
    const box = button?.getBoundingClientRect();
    const isInTimeline = byId("timeline").contains(document.activeElement);
    if (box && !isInTimeline && (box.top < 80 || box.bottom > innerHeight)) button?.scrollIntoView({ block: "center" });
  }
  mark();
}

/** The edges to show: the selected object's, or else the chain's. @returns {[from: number, to: number, role: string][]} */
function shownEdges() {
  if (selected === null) return data.chain.slice(1).map((to, at) => [data.chain[at], to, "chain"]);
  /** @param {string} role @returns {(edge: Edge) => [number, number, string]} */
  const as = (role) => (edge) => [edge[0], edge[1], role];
  return [...(prerequisites.get(selected) ?? []).map(as("before")), ...(dependents.get(selected) ?? []).map(as("after"))];
}

let pendingMark = 0;
function markSoon() {
  cancelAnimationFrame(pendingMark);
  pendingMark = requestAnimationFrame(mark);
}

/** Colours the objects and cards at the ends of the shown edges, and joins the cards with lines. */
function mark() {
  const edges = shownEdges();
  /** @type {Map<number, string>} */
  const roles = new Map(selected === null ? data.chain.map((index) => [index, "chain"]) : []);
  edges.forEach(([from, to, role]) => roles.set(role === "before" ? from : to, role));
  document.querySelectorAll(".card, .object").forEach((element) => element.classList.remove("chain", "before", "after", "selected"));
  roles.forEach((role, index) => cardOf[index].element.classList.add(role));
  for (const button of document.querySelectorAll(".object")) {
    const index = Number(button.getAttribute("data-index"));
    const role = index === selected ? "selected" : roles.get(index);
    if (role) button.classList.add(role);
  }
  const origin = byId("board").getBoundingClientRect();
  /** @type {Map<string, string>} */
  const routes = new Map();
  for (const [from, to, role] of edges) {
    const [upper, lower] = [from, to].map((index) => cardOf[index].element.getBoundingClientRect());
    if (upper.width === 0 || lower.width === 0) continue;
    const [x1, y1, x2, y2] = [upper.left + 60 - origin.left, upper.bottom - origin.top, lower.left + 60 - origin.left, lower.top - origin.top];
    const trunk = (cardOf[from].element.parentElement?.getBoundingClientRect().left ?? 0) - origin.left - 12;
    // A line keeps to the gaps between cards, since one that passed behind a card would seem to touch it.
    routes.set(`M${x1},${y1} v4 H${trunk} V${y2 - 4} H${x2} v4`, role);
  }
  const lines = byId("lines");
  lines.replaceChildren();
  for (const [route, role] of routes) {
    const path = document.createElementNS(lines.namespaceURI, "path");
    path.setAttribute("d", route);
    path.setAttribute("class", role);
    lines.append(path);
  }
}

function filter() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  matches = objects.map((item) => words.every((word) => `${item.id} ${item.bundle}`.toLowerCase().includes(word)));
  const found = matches.filter(Boolean).length;
  byId("found").textContent = words.length ? `${found} of ${count(objects.length, "object")} match` : "";
  for (const card of cards) {
    const hits = card.members.filter((index) => matches[index]).length;
    card.size.textContent = words.length ? `${hits} of ${card.members.length}` : String(hits);
    card.element.hidden = hits === 0;
    card.element.open = words.length > 0 && hits > 0 && found <= MOST_OPENED;
    card.body.replaceChildren();
    fill(card);
  }
  document.querySelectorAll(".stage").forEach((stage) => stage.toggleAttribute("hidden", !stage.querySelector(".card:not([hidden])")));
  byId("expand").textContent = "Open all";
  drawTimeline();
  mark();
}

document.title = byId("title").textContent = `${data.name ?? "lockstep"}: ${isRun ? "install report" : "install order"}`;
byId("chain-name").textContent = chainName;
byId("run").hidden = !isRun;
byId("axis").append(make("div", "", [0, 0.25, 0.5, 0.75, 1].map((share) => make("span", "", [duration(share * total)]))));
drawStages();
filter();
const linked = objects.findIndex((item) => `#${encodeURIComponent(item.id)}` === location.hash);
select(linked < 0 ? null : linked);

search.addEventListener("input", filter);
everything.addEventListener("change", () => {
  drawTimeline();
  mark();
});
byId("expand").addEventListener("click", () => {
  const open = byId("expand").textContent === "Open all";
  cards.forEach((card) => (card.element.open = open));
  byId("expand").textContent = open ? "Close all" : "Open all";
});
addEventListener("resize", markSoon);
addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== search) {
    event.preventDefault();
    search.focus();
  } else if (event.key === "Escape" && event.target !== search) {
    select(null);
  }
});
