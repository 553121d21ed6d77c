"use strict";
// Draws only what is in view, so its cost doesn't grow with the trace. Names reach the page as text nodes alone.

const trace = JSON.parse(document.getElementById("data").textContent);
const { resources, submits, levels, commands, barriers, waits } = trace;
const $ = (selector) => document.querySelector(selector);
const scroller = $("#scroller"), canvas = $("canvas"), pen = canvas.getContext("2d");

const COLORS = {
  "render target": "#e5484d", "depth write": "#c2439b", "storage write": "#f07f2c", "copy dest": "#e2b028",
  "sampled": "#3a82f0", "depth read": "#8d6fe8", "storage read": "#17a8c4", "copy source": "#35ab6e",
  "uniform": "#7fae3a", "draw input": "#5f8fa8", "host read": "#a58a68", "present": "#0e9384", "general": "#8b93a1",
};
const GUTTER = 250, MARGIN = 14, ROW = 24, RULER = 22, QUEUE = 30, TIMES = 46, WIDEST = 240, MOST_CARDS = 40, MOST_ALIKE = 3;

// ---- The model

const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const total = (items, value) => items.reduce((sum, item) => sum + value(item), 0);
const place = (command) => (command.file ? `${command.file.split(/[\\/]/).pop()}:${command.line}` : "");
const subject = (item) => `${resources[item.lane].name} ${item.range.text ?? ""}`.trim();

function duration(seconds) {
  const [scale, unit] = seconds >= 1 ? [1, "s"] : seconds >= 1e-3 ? [1e3, "ms"] : [1e6, "µs"];
  return `${Number((seconds * scale).toPrecision(3))} ${unit}`;
}

// Every resource is a line: of bytes, or of subresources by plane, mip and layer. A range is some runs of it.
function runsOf(resource, range) {
  if (!range.mips) return [range.bytes ?? [0, 1]];
  const runs = [];
  resource.aspects.forEach((aspect, plane) => {
    for (let mip = range.mips[0]; range.aspect.includes(aspect) && mip < range.mips[1]; mip++) {
      const [begin, end] = range.layers.map((layer) => (plane * resource.mips + mip) * resource.layers + layer);
      if (runs.at(-1)?.[1] === begin) runs.at(-1)[1] = end;
      else runs.push([begin, end]);
    }
  });
  return runs;
}

const queues = [];
for (const submit of submits) {
  const name = trace.devices.length > 1 ? `device ${submit.device} ${submit.queue}` : submit.queue;
  if (!queues.includes(name)) queues.push(name);
  Object.assign(submit, { row: queues.indexOf(name), name: `${name} submit ${submit.value}` });
}
for (const barrier of barriers.filter((one) => one.lane === null)) {
  const name = barrier.resource ? "staging memory" : "all memory";
  const lane = resources.findIndex((resource) => resource.untracked && resource.name === name);
  barrier.lane = lane < 0 ? resources.push({ name, size: [1], mips: 0, untracked: true }) - 1 : lane;
}
levels.forEach((level, index) => Object.assign(level, { kind: "level", index, level: index, commands: [], barriers: [], waits: [] }));
resources.forEach((resource) => Object.assign(resource, { blocks: [], marks: [] }));
commands.forEach((command, index) => {
  levels[command.level].commands.push(Object.assign(command, { kind: "command", index, barriers: [] }));
  for (const use of command.uses) {
    for (const [begin, end] of runsOf(resources[use.lane], use.range)) {
      resources[use.lane].blocks.push({ begin, end, level: command.level, state: use.state, item: command });
    }
  }
});
barriers.forEach((barrier, index) => {
  levels[barrier.level].barriers.push(Object.assign(barrier, { kind: "barrier", index }));
  for (const after of barrier.all_after) commands[after].barriers.push(barrier);
  for (const [begin, end] of runsOf(resources[barrier.lane], barrier.range)) {
    resources[barrier.lane].marks.push({ begin, end, level: barrier.level, item: barrier });
  }
});
waits.forEach((wait, index) => levels[wait.level]?.waits.push(Object.assign(wait, { kind: "wait", index })));
const timed = levels.filter((level) => level.seconds !== null);
const slowest = [...timed].sort((a, b) => b.seconds - a.seconds);

// `brief` keeps only a command's own name, for where there is little room.
function caption(level, brief) {
  const counts = new Map(), own = (name) => name.replace(/^(?:render|dispatch) "?(.+?)(?:"|\.\w+(?:\.spv)?)?$/s, "$1");
  for (const name of level.commands.map((one) => (brief ? own(one.name) : one.name))) counts.set(name, (counts.get(name) ?? 0) + 1);
  const names = [...counts].slice(0, 6).map(([name, count]) => (count > 1 ? `${count} × ${name}` : name));
  return names.join(", ") || "to the host";
}

// ---- Lanes. Each shows a run of its resource's line, and may open into shorter ones.

function lane(resource, name, begin, end, parent) {
  const within = (items) => items.filter((item) => item.begin < end && item.end > begin);
  let contents;
  return {
    resource, name, begin, end, depth: parent ? parent.depth + 1 : 0, open: false, children: null,
    get contents() {
      const { blocks, marks } = parent?.contents ?? resource;
      return (contents ??= { blocks: lasting(within(blocks), begin, end), marks: within(marks) });
    },
  };
}

// Cuts blocks to a lane, and notes the level until which each one's state lasts.
function lasting(blocks, low, high) {
  const next = new Map(), result = [];
  let covered = (blocks.at(-1)?.level ?? 0) + 1;
  for (const block of [...blocks].reverse()) {
    const begin = Math.max(block.begin, low), end = Math.min(block.end, high), key = `${begin}:${end}`;
    result.push({ ...block, begin, end, until: Math.min(covered, next.get(key) ?? covered) });
    next.set(key, block.level);
    if (begin === low && end === high) covered = block.level;
  }
  return result.reverse();
}

function opens({ resource, begin, end }) {
  if (resource.members || resource.mips) return Boolean(resource.members) || end - begin > 1;
  return end - begin === resource.size[0] && resource.blocks.some((one) => one.end - one.begin < end);
}

function childrenOf(parent) {
  const { resource, begin, end } = parent, { mips, layers, aspects } = resource;
  if (!mips) {
    const edges = [...new Set(resource.blocks.flatMap((one) => [one.begin, one.end]))].sort((a, b) => a - b);
    return edges.slice(1).map((edge, index) => lane(resource, `bytes ${edges[index]}:${edge}`, edges[index], edge, parent));
  }
  const [step, name] = [[mips * layers, (n) => aspects[n]], [layers, (n) => `mip ${n}`], [1, (n) => `layer ${n}`]]
    .find(([size]) => size < end - begin);
  return Array.from({ length: (end - begin) / step }, (_, n) => lane(resource, name(n), begin + n * step, begin + (n + 1) * step, parent));
}

const roots = resources.map((one) => lane(one, one.name, 0, one.mips ? one.aspects.length * one.mips * one.layers : one.size[0]));
let lanes = [];

// Resources that the same lines use in the same way fold into one lane, which opens into them.
const families = new Map(), folds = new Map();
for (const root of roots) {
  const key = `${root.end} ${root.resource.blocks.map(({ item, state, begin, end }) => [item.name, item.file, item.line, state, begin, end])}`;
  families.set(key, families.get(key) ?? []).get(key).push(root);
}
for (const members of [...families.values()].filter((family) => family.length > MOST_ALIKE)) {
  const all = (name) => members.flatMap((member) => member.resource[name]).sort((a, b) => a.level - b.level);
  const resource = { ...members[0].resource, blocks: all("blocks"), marks: all("marks"), members };
  const fold = Object.assign(lane(resource, `${resource.name} and ${members.length - 1} more`, 0, members[0].end), { children: members });
  for (const member of members) folds.set(Object.assign(member, { depth: 1 }), fold);
}

function listLanes() {
  const filter = $("#search").value.trim().toLowerCase(), has = (text) => text.toLowerCase().includes(filter);
  const matches = ({ resource }) => has(resource.name) || resource.blocks.some(({ item }) => has(`${item.name} ${place(item)}`));
  const spread = (one) => (one.open ? [one, ...(one.children ??= childrenOf(one)).flatMap(spread)] : [one]);
  lanes = (filter ? roots.filter(matches) : [...new Set(roots.map((root) => folds.get(root) ?? root))]).flatMap(spread);
  layOut();
}

// ---- The timeline

const HEAD = RULER + queues.length * QUEUE + (timed.length ? TIMES : 6);
let wanted = 0, column = 0, selected = null, hits = [], theme = {}, stale = false;
const fitting = () => Math.min(WIDEST, (scroller.clientWidth - GUTTER - 2 * MARGIN) / Math.max(levels.length, 1));
const xOf = (level) => GUTTER + MARGIN + level * column - view.left;
const yOf = (index) => HEAD + index * ROW - view.top;

// Each read of these can make the browser lay the page out, so they are read once.
let view;
const look = () => (view = { left: scroller.scrollLeft, top: scroller.scrollTop, width: scroller.clientWidth, height: scroller.clientHeight });

function layOut() {
  const sheet = $("#sheet").style;
  sheet.height = `${HEAD + lanes.length * ROW + 8}px`;
  column = Math.max(wanted, fitting(), 1e-4);
  sheet.width = `${Math.floor(GUTTER + 2 * MARGIN + levels.length * column)}px`;
  redraw();
}

function zoom(width, at = (GUTTER + scroller.clientWidth) / 2) {
  look();
  const level = (at - xOf(0)) / column;
  wanted = Math.min(WIDEST, width);
  layOut();
  scroller.scrollLeft = view.left + xOf(level) - at;
}

function redraw() {
  if (!stale) requestAnimationFrame(draw);
  stale = true;
}

function box(color, x, y, width, height, item) {
  pen.fillStyle = color;
  if (width < 8 || height < 8) pen.fillRect(x, y, width, height);
  else pen.beginPath(), pen.roundRect(x, y, width, height, 3), pen.fill();
  if (item) hits.push({ x, y, width, height, item });
}

function outline(x, y, width, height) {
  Object.assign(pen, { strokeStyle: theme.ink, lineWidth: 2 });
  pen.beginPath(), pen.roundRect(x - 1, y - 1, width + 2, height + 2, 4), pen.stroke();
}

function label(text, color, x, y, room) {
  if (room < 22) return;
  let shown = text.slice(0, 60);
  while (shown.length > 1 && pen.measureText(shown).width > room) shown = `${shown.slice(0, -2)}…`;
  pen.fillStyle = color;
  pen.fillText(shown, x, y);
}

function diamond(x, y, item, chosen) {
  const radius = chosen ? 7.5 : Math.min(5, 1.5 + column / 4), hollow = item.old_layout === item.new_layout;
  pen.beginPath(), pen.moveTo(x - radius, y), pen.lineTo(x, y - radius), pen.lineTo(x + radius, y), pen.lineTo(x, y + radius), pen.closePath();
  pen.fillStyle = chosen ? theme.accent : hollow ? theme.paper : theme.ink;
  Object.assign(pen, { strokeStyle: hollow && !chosen ? theme.ink : theme.paper, lineWidth: hollow || chosen ? 1.4 : 1 });
  pen.fill(), pen.stroke();
  hits.push({ x: x - radius - 2, y: y - radius - 2, width: 2 * radius + 4, height: 2 * radius + 4, item });
}

function blend(color, share) {
  const channel = (hex, n) => parseInt(hex.length > 4 ? hex.substr(1 + 2 * n, 2) : hex[1 + n].repeat(2), 16);
  return `rgb(${[0, 1, 2].map((n) => channel(color, n) * share + channel(theme.paper, n) * (1 - share))})`;
}

function drawLane(one, y, first, last, related) {
  const { blocks, marks } = one.contents, scale = (ROW - 6) / (one.end - one.begin), gap = column > 10 ? Math.min(7, column / 6) : 0;
  const extent = ({ begin, end }) => {
    const height = Math.max(2, (Math.min(end, one.end) - Math.max(begin, one.begin)) * scale);
    return [Math.min(y + 3 + Math.max(0, begin - one.begin) * scale, y + ROW - 3 - height), height];
  };
  // Zoomed out, many things fall on one pixel, and one of them is enough.
  const taken = new Set(), fresh = (...key) => taken.size < taken.add(key.join()).size;
  for (const block of one.resource.members ? [] : blocks) {
    if (block.until <= first || block.level >= last || (block.until - block.level) * column < 1) continue;
    const [top, height] = extent(block), left = Math.max(GUTTER, xOf(block.level) + gap);
    box(theme.pale[block.state], left, top, Math.min(view.width + 4, xOf(block.until) + (block.until > blocks.at(-1).level ? -gap : gap + 3)) - left, height);
  }
  const outlined = [], chosen = marks.filter(({ item }) => item === selected);
  for (const block of blocks) {
    if (block.level < first || block.level >= last) continue;
    const [top, height] = extent(block), x = xOf(block.level) + gap, width = Math.max(1, column - 2 * gap);
    if (related.has(block.item) && (selected.kind !== "barrier" || chosen.some((mark) => mark.begin < block.end && mark.end > block.begin))) {
      outlined.push([x, top, width, height]);
    }
    if (!fresh(x | 0, top | 0, height | 0)) continue;
    box(COLORS[block.state], x, top, width, height, block.item);
    if (height > 14 && width > 76) label(block.state, "#fff", x + 6, y + ROW / 2, width - 10);
  }
  for (const rectangle of outlined.slice(-200)) outline(...rectangle);
  for (const { level, item } of marks) {
    if (level >= first && level < last && fresh(Math.floor(xOf(level) / 4))) diamond(xOf(level), y + ROW / 2, item, false);
  }
  if (chosen.length) diamond(xOf(selected.level), y + ROW / 2, selected, true);
}

function drawHead(first, last, related) {
  box(theme.paper, 0, 0, scroller.clientWidth, HEAD);
  hits = hits.filter((hit) => hit.y + hit.height > HEAD);
  hits.push({ x: 0, y: 0, width: scroller.clientWidth, height: HEAD, item: null });
  const stride = [1, 2, 5].flatMap((n) => [1, 10, 100, 1e3, 1e4, 1e5].map((ten) => n * ten)).sort((a, b) => a - b).find((n) => n * column >= 30 + 4 * `${last}`.length);
  const gap = column > 6 ? 1 : 0, width = Math.max(1, column - 2 * gap), marked = new Set([...related].map((command) => command.level));
  for (const level of levels.slice(first, last)) {
    const x = xOf(level.index) + gap, y = RULER + submits[level.submit].row * QUEUE + 3, chosen = selected === level || marked.has(level.index);
    if (level.index % stride === 0) label(`${level.index}`, theme.faint, x + 3, RULER / 2 + 1, 99);
    box(chosen ? theme.accent : theme.box, x, y, width, QUEUE - 6, level);
    label(column > 44 || level.commands.length < 2 ? (level.caption ??= caption(level, true)) : `×${level.commands.length}`, chosen ? theme.paper : theme.ink, x + 5, y + QUEUE / 2 - 3, width - 8);
    if (levels[level.index - 1]?.submit !== level.submit && column > 3) box(theme.faint, x - gap - 0.75, y - 3, 1.5, QUEUE);
    if (level.seconds === null) continue;
    const height = Math.max(1, ((TIMES - 20) * level.seconds) / (slowest[0].seconds || 1));
    box(chosen ? theme.accent : theme.bar, x, HEAD - 4 - height, width, height);
    hits.push({ x, y: HEAD - TIMES, width, height: TIMES, item: level });
    if (width > 46) label(duration(level.seconds), theme.faint, x + 3, HEAD - 12 - height, 99);
  }
  for (const wait of levels.slice(first, last).flatMap((level) => level.waits)) drawWait(wait);
  box(theme.line, 0, HEAD - 1, scroller.clientWidth, 1);
}

function drawWait(wait) {
  const middle = (level) => RULER + (submits[levels[level].submit].row + 0.5) * QUEUE;
  const x = xOf(wait.level), y = middle(wait.level), from = commands[wait.before]?.level;
  Object.assign(pen, { strokeStyle: theme.accent, fillStyle: wait === selected ? theme.accent : theme.paper, lineWidth: 1.5 });
  if (from !== undefined) {
    pen.beginPath(), pen.moveTo(xOf(from + 1), middle(from));
    pen.quadraticCurveTo(x, middle(from), x, y), pen.stroke();
  }
  pen.beginPath(), pen.arc(x, y, 4, 0, 7), pen.fill(), pen.stroke();
  hits.push({ x: x - 6, y: y - 6, width: 12, height: 12, item: wait });
}

function draw() {
  const { width, height } = look();
  for (const { style } of [$("#stage"), canvas]) Object.assign(style, { width: `${width}px`, height: `${height}px` });
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: `11px ${getComputedStyle(document.body).fontFamily}`, textBaseline: "middle" });
  [hits, stale] = [[], false];

  const first = Math.max(0, Math.floor((GUTTER - xOf(0)) / column)), last = Math.min(levels.length, Math.ceil((width - xOf(0)) / column));
  const top = Math.max(0, Math.floor(scroller.scrollTop / ROW)), shown = lanes.slice(top, top + (height - HEAD) / ROW + 2);
  const sides = selected?.all_before?.concat(selected.all_after) ?? [selected?.before, selected?.after];
  const related = new Set(selected?.kind === "command" ? [selected] : sides.map((index) => commands[index]).filter(Boolean));
  if (selected) box(theme.panel, xOf(selected.level), HEAD, Math.max(column, 2), height);
  for (const level of column > 8 ? levels.slice(first, last) : []) {
    box(levels[level.index - 1]?.submit === level.submit ? theme.line : theme.rule, xOf(level.index) - 0.5, HEAD, 1, height);
  }
  shown.forEach((one, index) => drawLane(one, yOf(top + index), first, last, related));
  drawHead(first, last, related);
  box(theme.paper, 0, 0, GUTTER, height), box(theme.line, GUTTER - 1, 0, 1, height), box(theme.line, 0, HEAD - 1, GUTTER, 1);
  // Names that stay in view stay in the document, or they would lose the focus and any click that is under way.
  const names = shown.map((one, index) => laneName(one, yOf(top + index) - HEAD));
  for (const old of [...$("#names").children]) if (!names.includes(old)) old.remove();
  names.forEach((name, index) => name.isConnected || $("#names").insertBefore(name, $("#names").children[index] ?? null));
}

// ---- Text

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

function laneName(one, y) {
  if (!one.element) {
    const { size, format, mips, layers, untracked } = one.resource;
    const facts = untracked || one.resource.members || !roots.includes(one) ? "" : mips ? size.join("×") : plural(size[0], "byte");
    const title = [one.name, facts, format, mips > 1 && plural(mips, "mip"), layers > 1 && plural(layers, "layer")].filter(Boolean).join(", ");
    const onclick = () => {
      one.open = one.opens && !one.open;
      listLanes();
    };
    one.element = make("button", { className: "lane", title, onclick }, make("i", {}), make("span", {}, one.name), make("small", {}, facts));
    one.opens = opens(one);
  }
  one.element.ariaExpanded = one.opens ? one.open : null;
  one.element.style.cssText = `top:${y}px;height:${ROW}px;padding-left:${10 + 14 * one.depth}px`;
  return one.element;
}

const card = (item, name, aside, detail) =>
  make("button", { className: "card", onclick: () => select(item, true) }, make("small", {}, aside), make("b", {}, name), detail && make("code", { title: item.file ?? "" }, detail));
const commandCard = (one) => card(one, one.name, place(one), trace.sources[one.file]?.[one.line]);
const barrierCard = (one) => card(one, subject(one), one.hazard);
const rows = (entries) => make("table", {}, entries.filter(([, value]) => value).map(([name, value]) => make("tr", {}, make("th", {}, name), make("td", {}, value))));
const mask = (names) => names.join("\n") || "NONE";

function section(title, items, show) {
  if (!items.length) return [];
  const more = () => button.replaceWith(...section("", items.slice(MOST_CARDS), show));
  const button = make("button", { className: "card faint", onclick: more }, `${(items.length - MOST_CARDS).toLocaleString("en")} more`);
  return [...(title ? [make("h3", {}, title)] : []), ...items.slice(0, MOST_CARDS).map(show), ...(items.length > MOST_CARDS ? [button] : [])];
}

function side(title, chief, all) {
  const indices = chief === null ? all : [chief, ...all.filter((index) => index !== chief)];
  return section(title, indices.map((index) => commands[index]), commandCard);
}

const PANELS = {
  barrier: (one) => [
    `${subject(one)}: ${one.hazard}`,
    make("p", { id: "why" }, one.why.split("`").map((text, index) => (index % 2 ? make("b", {}, text) : text))),
    ...side("Waits for", one.before, one.all_before),
    ...side("Holds back", one.after, one.all_after),
    make("h3", {}, "In Vulkan"),
    rows([
      ["src stage", mask(one.src_stage)], ["src access", mask(one.src_access)],
      ["dst stage", mask(one.dst_stage)], ["dst access", mask(one.dst_access)],
      ["old layout", one.old_layout], ["new layout", one.new_layout],
      ["owner", one.src_queue !== one.dst_queue && `${one.src_queue} → ${one.dst_queue}`],
    ]),
  ],
  command: (one) => [
    one.name,
    one.file ? commandCard(one) : make("p", { className: "faint" }, "It was recorded before the trace began, or by one of Pumice's threads."),
    rows([["file", one.file], ["list", one.list], ["queue", one.queue]]),
    ...section("Held back by", one.barriers, barrierCard),
    ...section("Uses", one.uses, (use) => card(one, subject(use), use.state, [use.stage.join(" | "), use.access.join(" | "), use.layout].filter(Boolean).join(", "))),
  ],
  level: (one) => [
    submits[one.submit].name,
    make("p", {}, `${plural(one.barriers.length, "barrier")}, then ${plural(one.commands.length, "command")}${one.seconds === null ? "" : `, in ${duration(one.seconds)} on the GPU`}.`),
    ...section("Semaphores", one.waits, (wait) => card(wait, `Waits for ${wait.on}`, wait.resource)),
    ...section("Barriers", one.barriers, barrierCard),
    ...section("Commands", one.commands, commandCard),
  ],
  wait: (one) => [
    `Semaphore: ${one.queue} waits for ${one.on}`,
    make("p", {}, `This submit waits for ${one.value === null ? `the ${one.on} semaphore` : `${one.on} submit ${one.value}`}${one.resource ? `, because of ${one.resource}` : ""}.`),
    ...side("Waits for", one.before, []),
    ...side("Holds back", one.after, []),
  ],
};

function overview() {
  if (!levels.length) return [make("h2", {}, "Nothing was submitted")];
  const byLine = new Map();
  for (const barrier of barriers.filter((one) => one.after !== null)) {
    const key = `${commands[barrier.after].name} ${place(commands[barrier.after])}`;
    byLine.set(key, byLine.get(key) ?? []).get(key).push(barrier);
  }
  const busiest = [...byLine.values()].sort((a, b) => b.length - a.length).slice(0, 5);
  return [
    make("h2", {}, "How to read this"),
    make("p", {}, "Each column is a level: one barrier call, then commands that don't depend on each other. Each row is a resource, coloured by its state. Click a row's name to open it."),
    make("p", {}, "Click a ◆ to see why that barrier is there. ← and → step through them, and Ctrl with the wheel zooms."),
    ...section("Slowest levels", slowest.slice(0, 5), (level) => card(level, caption(level), duration(level.seconds))),
    ...section("Lines with the most barriers", busiest, (all) => card(all[0], commands[all[0].after].name, plural(all.length, "barrier"), place(commands[all[0].after]))),
  ];
}

const ALL = { barrier: barriers, command: commands, level: levels, wait: waits };

function select(item, reveal) {
  selected = item;
  if (item) {
    const [title, ...body] = PANELS[item.kind](item);
    const position = `${item.kind} ${item.index}${item.kind === "level" ? "" : ` · level ${item.level}`}`;
    const button = (text, title, onclick) => make("button", { title, onclick }, text);
    const buttons = [button("←", "Previous", () => step(-1)), button("→", "Next", () => step(1)), button("×", "Close (Esc)", () => select(null))];
    $("#panel").replaceChildren(make("div", { className: "kicker" }, make("span", {}, position), buttons), make("h2", {}, title), ...body);
    if (reveal) scrollToItem(item);
  } else $("#panel").replaceChildren(...overview());
  $("#panel").scrollTop = 0;
  redraw();
}

function step(by) {
  const all = ALL[selected?.kind ?? "barrier"];
  select(all.at(((selected?.index ?? -(by > 0)) + by) % all.length) ?? null, true);
}

function scrollToItem(item) {
  look();
  const x = xOf(item.level), root = roots[item.lane ?? item.uses?.[0]?.lane];
  const row = lanes.indexOf(lanes.includes(root) ? root : folds.get(root));
  if (x < GUTTER + 8 || x + column > scroller.clientWidth) scroller.scrollLeft += x - (GUTTER + scroller.clientWidth) / 2;
  if (row >= 0 && (yOf(row) < HEAD || yOf(row + 1) > scroller.clientHeight)) scroller.scrollTop += yOf(row) - HEAD - 2 * ROW;
}

// ---- Setting up

function itemAt({ offsetX: x, offsetY: y }) {
  return hits.findLast((hit) => x >= hit.x && x <= hit.x + hit.width && y >= hit.y && y <= hit.y + hit.height)?.item ?? null;
}

function readTheme() {
  const style = getComputedStyle(document.documentElement);
  theme = Object.fromEntries(["paper", "panel", "line", "ink", "faint", "box", "accent"].map((name) => [name, style.getPropertyValue(`--${name}`).trim()]));
  theme.pale = Object.fromEntries(Object.entries(COLORS).map(([state, color]) => [state, blend(color, 0.2)]));
  Object.assign(theme, { bar: blend(theme.accent, 0.5), rule: blend(theme.faint, 0.55) });
  redraw();
}

const hints = {
  barrier: (one) => `${subject(one)}: ${one.hazard}`, command: (one) => `${one.name} ${place(one)}`,
  level: (one) => `Level ${one.index}: ${caption(one)}`, wait: (one) => `Waits for ${one.on}`,
};
canvas.onclick = (event) => select(itemAt(event));
canvas.onmousemove = (event) => {
  const item = itemAt(event);
  [canvas.title, canvas.style.cursor] = item ? [hints[item.kind](item), "pointer"] : ["", ""];
};
scroller.onscroll = redraw;
scroller.addEventListener("wheel", (event) => {
  if (event.ctrlKey || event.metaKey) event.preventDefault(), zoom(column * 1.003 ** -event.deltaY, event.clientX);
}, { passive: false });
$("#search").oninput = listLanes;
$("#in").onclick = () => zoom(column * 1.6);
$("#out").onclick = () => zoom(column / 1.6);
$("#fit").onclick = () => zoom(0);
const KEYS = {
  ArrowLeft: () => step(-1), ArrowRight: () => step(1), Escape: () => select(null),
  "+": $("#in").onclick, "=": $("#in").onclick, "-": $("#out").onclick, 0: $("#fit").onclick,
};
onkeydown = (event) => {
  if (event.key in KEYS && event.target.id !== "search" && !(event.ctrlKey || event.metaKey || event.altKey)) event.preventDefault(), KEYS[event.key]();
};
matchMedia("(prefers-color-scheme: dark)").onchange = readTheme;

document.title = $("h1").textContent = trace.name ?? "Pumice trace";
$("#title p").textContent = $("#title p").title = trace.devices.join(", ");
const totals = { commands: commands.length, submits: submits.length, barriers: barriers.length, "barrier calls": total(submits, (one) => one.barrier_calls) };
if (timed.length) totals["GPU time"] = duration(total(timed, (one) => one.seconds));
$("#totals").append(...Object.entries(totals).map(([name, value]) => make("div", {}, make("dt", {}, value === 1 ? name.slice(0, -1) : name), make("dd", {}, value.toLocaleString("en")))));

const heads = [["level", RULER], ...queues.map((name) => [`${name} queue`, QUEUE]), ...(timed.length ? [["GPU time", TIMES]] : [])];
$("#heads").append(...heads.map(([name, height], index) => make("div", { className: "head", style: `top:${total(heads.slice(0, index), (one) => one[1])}px;height:${height}px` }, name)));
$("#heads").style.cssText = `width:${GUTTER - 1}px;height:${HEAD}px`;
$("#names").style.cssText = `width:${GUTTER - 1}px;top:${HEAD}px`;

const states = new Set(commands.flatMap((command) => command.uses.map((use) => use.state)));
const key = (text, className, style = "") => make("span", {}, make("i", { className: `swatch ${className}`, style }), text);
$("#legend").append(
  key("barrier", "diamond hollow"), key("with a layout change", "diamond"),
  ...Object.keys(COLORS).filter((state) => states.has(state)).map((state) => key(state, "", `background:${COLORS[state]}`)),
);

readTheme();
wanted = fitting() < 8 ? 60 : 0;
listLanes();
select(null);
new ResizeObserver(layOut).observe(scroller);
