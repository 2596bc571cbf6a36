// The status page. Text from the cluster reaches the document only through append() and title, which
// never parse it as markup.

const refreshMillis = 3000;
// Above this many nodes, each is drawn smaller.
const crowd = 400;

const $ = (selector) => document.querySelector(selector);

function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag);
  element.className = classes.join(" ");
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

// fill leaves an unchanged part alone, so that a refresh does not take away a selection or the focus.
function fill(selector, ...children) {
  const target = $(selector);
  const fresh = el("div", ...children);
  if (fresh.innerHTML !== target.innerHTML) target.replaceChildren(...fresh.childNodes);
}

// A column is its title, its class and the function that gives a row's cell.
function table(rows, ...columns) {
  if (!rows?.length) return null;
  const head = columns.some(([title]) => title) && el("tr", columns.map(([title, style]) => el(`th.${style}`, title)));
  return el("table", head, rows.map((row) => el("tr", columns.map(([, style, cell]) => el(`td.${style}`, cell(row))))));
}

const list = (items) => (items?.length ? el("ul", items.map((item) => el("li", item))) : null);
const titled = (title, content) => (content ? [el("h3", title), content] : []);
const tag = (text, tone) => el(`span.tag.${tone}`, text);
const quiet = (text) => el("span.quiet", text);
const more = (shown, total, what) => total > shown && el("p.quiet", `and ${total - shown} more ${what}`);
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const spaced = (code) => code.replace(/[A-Z]/g, " $&").replaceAll("-", " ").toLowerCase();
const money = (amount, currency) => amount.toLocaleString("en", { style: "currency", currency: currency || "USD" });

function distance(time, now) {
  if (!time) return "";
  const seconds = Math.round((Date.parse(time) - Date.parse(now)) / 1000);
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "m"]].find(([size]) => Math.abs(seconds) >= 2 * size) ?? [1, "s"];
  const amount = Math.floor(Math.abs(seconds) / size) + unit;
  return seconds > 0 ? `in ${amount}` : `${amount} ago`;
}

function pathOf(kind, name) {
  const parts = kind === "pods" ? name.split("/") : [name];
  return [kind, ...parts.map(encodeURIComponent)].join("/");
}

function link(kind, name, spec = "button.link", text = name) {
  const button = el(spec, text);
  button.dataset.path = pathOf(kind, name);
  return button;
}

async function get(path) {
  const reply = await fetch(`api/${path}`, { signal: AbortSignal.timeout(10000) });
  const text = await reply.text();
  if (!reply.ok) throw new Error(text);
  return text;
}

function showHeader(s) {
  Object.assign($("#role"), { hidden: false, textContent: spaced(s.role), className: `tag ${s.role === "leader" ? "good" : "warn"}` });
  $("main").classList.toggle("unplanned", !s.planned);
  $("#updated").textContent = `${s.version} · as of ${new Date(s.at).toLocaleTimeString()}`;
  const problem = s.aws.ok && s.aws.problem;
  fill("#banners",
    s.halted && el("p.banner.bad", `Nothing can be scaled now: ${s.halted}`),
    problem && el("p.banner.bad", `${problem.cause} Fix: ${problem.fix}`),
    s.role === "standby" && el("p.banner.plain", "This replica is a standby: it plans as the leader does, but has not seen the leader's decisions."),
    s.pauses.map((pause) => el("p.banner.warn", pause.answer)));
}

function showTiles(s) {
  const tile = (name, value, detail, tone = "") => {
    const small = Object.assign(el("small", detail), { title: detail });
    return el(`div.tile.${tone}`, quiet(name), el("b", value), small);
  };
  const { ok, problem, source, region, identity } = s.aws;
  const states = Object.entries(s.nodes).filter(([state, n]) => n > 0 && state !== "ready").map(([state, n]) => `${n} ${spaced(state)}`);
  const unserved = sum(s.pending.filter((p) => p.outcome === "no-group-can-help").map((p) => p.pods));
  const owed = sum(s.groups.map((g) => g.owedCost));
  fill("#tiles",
    tile("AWS access", problem?.code ?? (ok ? "Working" : "Not read yet"), [source, region, identity].filter(Boolean).join(" · "), problem ? "bad" : ok ? "good" : "warn"),
    tile("Pending pods", s.pendingPods, s.planned ? `${unserved || "none"} that no group can help` : "not planned for yet", unserved ? "warn" : ""),
    s.planned && [
      tile("Ready nodes", s.nodes.ready, states.join(", ") || "none in any other state"),
      tile("Cost per hour", money(s.cost, s.currency), owed ? `${money(owed, s.currency)} more if AWS fills its debt` : "managed groups"),
      tile("Possible saving per hour", money(s.possibleSaving, s.currency), s.swap ?? (s.possibleSaving ? "with --consolidation" : "none found")),
    ]);
}

function showShadow({ shadow, at }) {
  $("#shadow").hidden = !shadow;
  if (!shadow) return;
  const tone = ({ verdict }) => (verdict === "only-outrigger-removes" ? "bad" : verdict.startsWith("both") ? "good" : "warn");
  fill("#shadow > div", list(shadow.summary), table(shadow.comparisons,
    ["", "tight", (c) => quiet(distance(c.outrigger.at ?? c.other.at, at))],
    ["", "tight", (c) => tag(spaced(c.verdict), tone(c))],
    ["", "", (c) => c.answer]));
}

function showGroups(s) {
  const size = (title, key) => [title, "number", (g) => g[key] || quiet("0")];
  fill("#groups > div", table(s.groups,
    ["Name", "", (g) => link("groups", g.name)],
    ["Type", "tight", (g) => [g.type ?? "unknown", g.spot && quiet(" spot")]],
    size("Min", "min"), size("Desired", "desired"), size("Max", "max"), size("Ready", "ready"),
    size("Coming", "upcoming"), size("Unneeded", "unneeded"), size("Owed", "owed"),
    ["Per hour", "number", (g) => money(g.cost, s.currency)],
    ["State", "", (g) => Object.assign(tag(spaced(g.state), g.state === "ok" ? "good" : "warn"), { title: g.detail ?? "" })],
  ) ?? quiet("No group is managed."));
}

function showPending(s) {
  const entries = s.pending.map((p) => el("div.entry",
    el("div", link("pods", p.pod), p.pods > 1 && quiet(`and ${p.pods - 1} alike`),
      tag(spaced(p.outcome), p.outcome === "no-group-can-help" ? "warn" : ""), quiet(distance(p.since, s.at))),
    list(p.refusals?.map((r) => [r.groups && el("b", `${r.groups.join(", ")}: `), r.reason])) ?? el("p", p.answer),
    more(0, p.moreGroups, "groups")));
  fill("#pending > div", entries.length ? entries : quiet("No pod is waiting for a node."), more(sum(s.pending.map((p) => p.pods)), s.pendingPods, "pods"));
}

function showFates(s) {
  const entry = (tone) => (n) => el("div.entry",
    el("div", link("nodes", n.node), tag(spaced(n.outcome), tone ?? (n.outcome === "unneeded" ? "unneeded" : "removing")),
      quiet([`${money(n.cost, s.currency)} an hour`, distance(n.until, s.at)].filter(Boolean).join(" · "))),
    el("p", n.answer));
  fill("#blocked > div",
    s.blocked.map(entry("blocked")), more(s.blocked.length, s.blockedNodes, "blocked"),
    s.leaving.map(entry()), more(s.leaving.length, s.leavingNodes, "leaving"),
    s.blockedNodes + s.leavingNodes === 0 && quiet("No node is blocked or about to go."));
}

function showHistory(s) {
  $("#warnings").hidden = !s.warnings.length;
  fill("#warnings > div", list(s.warnings));
  fill("#decisions > div", table(s.decisions,
    ["", "tight", (d) => quiet(new Date(d.at).toLocaleTimeString())],
    ["", "tight", (d) => tag(spaced(d.action), d.trouble ? "warn" : "")],
    ["", "", (d) => d.message],
  ) ?? quiet("None since this replica started."));
}

function showNodes(nodes) {
  const cell = (n) => {
    const button = link("nodes", n.node, `button.node.${n.mark ?? ""}`, "");
    button.title = `${n.node}: CPU ${n.cpu}%, memory ${n.memory}%${n.mark ? `, ${n.mark}` : ""}`;
    button.style.cssText = `--cpu:${n.cpu}%;--memory:${n.memory}%`;
    return button;
  };
  nodes.sort((a, b) => Math.max(b.cpu, b.memory) - Math.max(a.cpu, a.memory));
  const fleets = [...Map.groupBy(nodes, (n) => n.group ?? "")].sort(([a], [b]) => !a - !b || a.localeCompare(b));
  const target = $("#nodes > div");
  target.classList.toggle("crowded", nodes.length > crowd);
  target.replaceChildren(...fleets.map(([group, members]) =>
    el("div.fleet", el("span", group || quiet("unmanaged"), quiet(` ${members.length}`)), el("div", members.map(cell)))));
}

function explanation(e) {
  return [
    el("h2", e.subject), el("p", e.answer),
    e.halted && el("p.banner.bad", `Nothing can be scaled now: ${e.halted}`),
    table(e.facts, ["", "tight", (f) => quiet(f.name)], ["", "", (f) => f.value]),
    table(e.refusals, ["Groups", "", (r) => r.groups?.join(", ") ?? "all"], ["Why not", "", (r) => r.reason]),
    ...titled(`On its way in group ${e.group}`, list(e.upcoming?.map((u) => `${u.nodes} ${u.stage}, asked for ${distance(u.since, e.at)}`))),
    ...titled("Its next node", table(e.template, ["Figure", "", (f) => f.name], ["Value", "", (f) => f.value], ["Source", "", (f) => quiet(f.source)])),
    ...titled("Warnings", list(e.warnings)),
    ...titled("What would change this", list(e.remedies)),
  ];
}

async function explain(path) {
  try {
    fill("dialog > div", explanation(JSON.parse(await get(path))));
  } catch (error) {
    fill("dialog > div", el("p", error.message));
  }
  $("dialog").showModal();
}

let drawnNodes;

async function refresh() {
  try {
    const [status, nodes] = await Promise.all([get("status"), get("nodes")]);
    const s = JSON.parse(status);
    for (const show of [showHeader, showTiles, showShadow, showGroups, showPending, showFates, showHistory]) show(s);
    if (nodes !== drawnNodes) showNodes(JSON.parse(nodes));
    drawnNodes = nodes;
    $("#stale").hidden = true;
  } catch (error) {
    Object.assign($("#stale"), { hidden: false, textContent: `The autoscaler does not answer, so this is out of date. Is the port-forward still running? (${error.message})` });
  }
  // An animation frame does not come while the tab is hidden, so a forgotten tab asks nothing.
  setTimeout(() => requestAnimationFrame(refresh), refreshMillis);
}

document.addEventListener("click", ({ target }) => target.dataset?.path && explain(target.dataset.path));
$("#ask").addEventListener("submit", (event) => {
  event.preventDefault();
  const subject = event.target.subject.value.trim();
  explain(pathOf(subject.includes("/") ? "pods" : "nodes", subject));
});
refresh();
