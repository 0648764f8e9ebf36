#include "tools/profile_page.h"

namespace azl::tools {
namespace {

constexpr std::string_view kBeforeData = R"html(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>Azolla profile</title>
<style>
:root { color-scheme: light dark; --ink: #1d2430; --soft: #5d6878; --line: #dde2e9;
        --paper: #fff; --panel: #f4f6f9; }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e6eaf0; --soft: #9aa5b5; --line: #333b48; --paper: #14181f; --panel: #1e242e; }
}
body { font: 14px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper);
       max-width: 1280px; margin: 0 auto; padding: 24px; }
h1 { font-size: 22px; margin: 0; overflow-wrap: anywhere; }
h2 { font-size: 16px; margin: 28px 0 2px; }
p { color: var(--soft); margin: 2px 0 10px; overflow-wrap: anywhere; }
#figures, #legend { display: flex; flex-wrap: wrap; gap: 6px 12px; }
#figures div { background: var(--panel); border-radius: 6px; padding: 8px 14px; color: var(--soft); }
#figures b { display: block; font-size: 18px; color: var(--ink); }
#legend { margin-bottom: 8px; }
i { display: inline-block; width: 10px; height: 10px; border-radius: 2px; margin-right: 6px; }
svg, canvas { display: block; width: 100%; background: var(--panel); border-radius: 6px; }
canvas { cursor: grab; touch-action: pan-y; }
svg text { fill: var(--soft); font-size: 12px; }
svg .grid { stroke: var(--line); }
svg .roof { stroke: var(--ink); stroke-width: 1.5; fill: none; }
svg .faint { stroke: var(--soft); stroke-width: 1; stroke-dasharray: 5 4; }
svg circle { fill-opacity: .7; stroke: var(--paper); }
input { font: inherit; padding: 4px 8px; width: 300px; max-width: 90%; margin-bottom: 8px; }
.scrolls { overflow-x: auto; }
table { border-collapse: collapse; width: 100%; font-size: 13px; font-variant-numeric: tabular-nums; }
th, td { padding: 3px 6px; text-align: right; white-space: nowrap;
         border-bottom: 1px solid var(--line); }
th { cursor: pointer; user-select: none; }
.words { text-align: left; max-width: 320px; overflow: hidden; text-overflow: ellipsis;
         unicode-bidi: isolate; }
tbody tr:hover { background: var(--panel); }
#tip { position: fixed; max-width: 460px; padding: 8px 10px; border-radius: 6px; font-size: 13px;
       background: var(--ink); color: var(--paper); pointer-events: none; white-space: pre-wrap;
       overflow-wrap: anywhere; }
</style>
</head>
<body>
<h1 id="model"></h1>
<p id="machine"></p>
<p id="inputs"></p>
<div id="figures"></div>
<h2>Timeline</h2>
<p>The run of median length. Scroll to zoom, drag to move, and double-click to see it all.</p>
<div id="legend"></div>
<canvas id="timeline"></canvas>
<h2>Roofline</h2>
<p>A dot's area is its share of the time. Under a slope a node is bound by its data, and under a
flat roof by arithmetic. Nodes that only move data are in the table.</p>
<svg id="roofline" viewBox="0 0 1150 420" role="img" aria-label="Roofline plot"></svg>
<h2>Nodes</h2>
<p>Fused nodes share a row, under the name of the first. Click a heading to sort.</p>
<input id="filter" type="search" placeholder="Filter by name or operator">
<div class="scrolls"><table><thead><tr id="headings"></tr></thead><tbody id="rows"></tbody></table></div>
<div id="tip" hidden></div>
<script id="data" type="application/json">)html";

// A model's text reaches the page only through textContent and fillText.
constexpr std::string_view kScript = R"html(</script>
<script>
"use strict";
const byId = (id) => document.getElementById(id);
const {report, timeline} = JSON.parse(byId("data").textContent);

function add(parent, tag, text, attributes = {}) {
  const element = document.createElementNS(parent.namespaceURI, tag);
  element.textContent = text;
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return parent.appendChild(element);
}

const short = (x) => String(x >= 100 ? Math.round(x) : Number(x.toPrecision(3)));
const rate = (x) => (x > 0 ? short(x) : "–");
const percent = (x) => (x === null ? "–" : (100 * x).toFixed(1) + "%");
const duration = (ms) => (ms < 1 ? short(1000 * ms) + " µs" : short(ms) + " ms");
function bytes(count) {
  const power = Math.max(0, Math.floor(Math.log2(count) / 10));
  return short(count / 1024 ** power) + " " + ["B", "KiB", "MiB", "GiB", "TiB"][power];
}

const palette = ["#3b7dd8", "#e8893b", "#35a06f", "#d5536f", "#8e6bd1", "#2aa7b8", "#b89b1e"];
const colors = new Map(report.kernels.map((total, i) => [total.kernel, palette[i] ?? "#8a94a3"]));
function addSwatch(parent, kernel) {
  parent.prepend(add(parent, "i", "", {style: "background:" + colors.get(kernel)}));
}

function showTip(event, node) {
  const tip = byId("tip");
  tip.hidden = !node;
  if (!node) return;
  const sources = node.nodes.slice(0, 8).map((source) => source.op_type + " " + source.name);
  if (node.nodes.length > 8) sources.push("and " + (node.nodes.length - 8) + " more");
  const limit = node.bound ? `, ${percent(node.limit_share)} of the ${node.bound} limit` : "";
  tip.textContent = [
    ...sources, "", `${node.kernel} on ${node.provider}`,
    `${node.inputs.slice(0, 6).join(", ")} → ${node.outputs.join(", ")}`,
    `${duration(node.time_ms)}, ${rate(node.gflops)} GFLOP/s, ${rate(node.gbps)} GB/s${limit}`,
  ].join("\n");
  tip.style.left = "0";
  tip.style.left = Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)) + "px";
  tip.style.top = Math.max(0, Math.min(event.clientY + 14, innerHeight - tip.offsetHeight)) + "px";
}

function explainOnHover(element, nodeAt) {
  element.addEventListener("pointermove", (event) => showTip(event, nodeAt(event)));
  element.addEventListener("pointerleave", (event) => showTip(event, null));
}

function drawSummary() {
  document.title = report.model + " – Azolla profile";
  byId("model").textContent = report.model;
  byId("machine").textContent = [report.cpu, report.instruction_set, "threads: " + report.threads,
                                 ...report.providers].filter(Boolean).join(" · ");
  const inputs = report.inputs.slice(0, 6).map((input) => input.name + ": " + input.description);
  byId("inputs").textContent = inputs.join(" · ") + (report.inputs.length > 6 ? " · …" : "");
  const calls = report.kernels.reduce((sum, total) => sum + total.calls, 0);
  for (const [value, label] of [
    [duration(report.run_ms), "a run, the median of " + report.runs],
    [calls, "kernel calls"],
    [bytes(report.weight_bytes), "of weights read"],
    [bytes(report.peak_memory_bytes), "peak memory"],
    [short(report.limits.float32_gflops) + " GFLOP/s", "float32 limit"],
    [short(report.limits.memory_gbps) + " GB/s", "memory limit"],
  ]) {
    const figure = add(byId("figures"), "div", label);
    figure.prepend(add(figure, "b", value));
  }
  for (const total of report.kernels) {
    addSwatch(add(byId("legend"), "span", `${total.kernel} ${percent(total.time_share)}`), total.kernel);
  }
}

function drawTimeline() {
  const canvas = byId("timeline");
  const [top, lane] = [26, 34];
  const height = top + 8 + lane * timeline.reduce((most, call) => Math.max(most, call[3] + 1), 1);
  canvas.style.height = height + "px";
  let [start, span] = [0, report.run_ms];
  const scale = () => canvas.clientWidth / span;

  function paint() {
    const width = canvas.clientWidth;
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "12px system-ui, sans-serif";
    pen.fillStyle = getComputedStyle(canvas).getPropertyValue("--soft");
    const unit = 10 ** Math.floor(Math.log10(90 / scale()));
    const step = unit * [1, 2, 5, 10].find((factor) => factor * unit * scale() >= 89);
    for (let tick = Math.ceil(start / step); tick * step < start + span; ++tick) {
      const x = (tick * step - start) * scale();
      pen.fillRect(x, 6, 1, top - 8);
      pen.fillText(Number((tick * step).toPrecision(9)) + " ms", x + 4, 17);
    }
    for (const [row, begin, length, depth] of timeline) {
      const left = Math.max(0, (begin - start) * width / span);
      const size = Math.min(width, (begin + length - start) * width / span) - left;
      if (size < 0) continue;
      const node = report.nodes[row];
      pen.fillStyle = colors.get(node.kernel);
      pen.fillRect(left, top + depth * lane, size > 3 ? size - 1 : Math.max(size, 0.3), lane - 2);
      if (size < 40) continue;
      const room = Math.floor((size - 10) / 7);
      pen.fillStyle = "#fff";
      pen.fillText(node.name.length > room ? "…" + node.name.slice(1 - room) : node.name,
                   left + 4, top + depth * lane + 20, size - 8);
    }
  }

  function show(from, length) {
    span = Math.min(report.run_ms, length);
    start = Math.max(0, Math.min(report.run_ms - span, from));
    paint();
  }

  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    const length = Math.max(1e-4, span * 1.002 ** event.deltaY);
    show(start + event.offsetX / canvas.clientWidth * (span - length), length);
  });
  canvas.addEventListener("pointermove", (event) => {
    if (event.buttons) show(start - event.movementX / scale(), span);
  });
  canvas.addEventListener("dblclick", () => show(0, report.run_ms));
  explainOnHover(canvas, (event) => {
    const time = start + event.offsetX / scale();
    const call = timeline.find(([, begin, length, depth]) =>
      depth === Math.floor((event.offsetY - top) / lane) && begin <= time && time <= begin + length);
    return call && report.nodes[call[0]];
  });
  new ResizeObserver(paint).observe(canvas);
  paint();
}

function drawRoofline() {
  const plot = byId("roofline");
  const {limits} = report;
  const nodes = report.nodes.filter((node) => node.bound && node.gflops > 0 && node.gbps > 0);
  const intensity = (node) => node.gflops / node.gbps;
  const roofs = [["float32", limits.float32_gflops]];
  if (nodes.some((node) => node.is_integer)) roofs.push(["int8", limits.int8_gflops]);
  const peak = Math.max(...roofs.map((roof) => roof[1]));

  function axis(values, from, to) {
    const low = Math.floor(Math.log10(values.reduce((a, b) => Math.min(a, b))));
    const high = Math.log10(2 * values.reduce((a, b) => Math.max(a, b)));
    const place = (value) => from + (to - from) * (Math.log10(value) - low) / (high - low);
    const ticks = Array.from({length: Math.floor(high) - low + 1}, (_, i) => Number("1e" + (low + i)));
    return Object.assign(place, {ticks, least: 10 ** low, most: 10 ** high});
  }
  const x = axis([0.1, 4 * peak / limits.memory_gbps, ...nodes.map(intensity)], 70, 1130);
  const y = axis([1, peak, ...nodes.map((node) => node.gflops)], 370, 16);
  const line = (x1, y1, x2, y2, style) =>
    add(plot, "line", "", {x1: x(x1), y1: y(y1), x2: x(x2), y2: y(y2), class: style});
  const label = (text, left, down, anchor, turn = 0) =>
    add(plot, "text", text, {"text-anchor": anchor, transform: `translate(${left} ${down}) rotate(${turn})`});

  for (const tick of x.ticks) {
    line(tick, y.least, tick, y.most, "grid");
    label(tick, x(tick), 388, "middle");
  }
  for (const tick of y.ticks) {
    line(x.least, tick, x.most, tick, "grid");
    label(tick, 62, y(tick) + 4, "end");
  }
  label("operations for each byte", 600, 410, "middle");
  label("GFLOP/s", 18, 193, "middle", -90);
  for (const [name, gflops] of roofs) {
    line(Math.max(x.least, gflops / limits.cache_gbps), gflops, x.most, gflops, "roof");
    label(`${name} ${short(gflops)} GFLOP/s`, 1126, y(gflops) - 7, "end");
  }
  const slope = Math.atan2(y(10) - y(1), x(10) - x(1)) * 180 / Math.PI;
  for (const [name, gbps, style] of [["cache", limits.cache_gbps, "roof faint"],
                                     ["memory", limits.memory_gbps, "roof"]]) {
    const from = Math.max(x.least, y.least / gbps);
    if (from * gbps >= peak) continue;
    line(from, from * gbps, peak / gbps, peak, style);
    label(`${name} ${short(gbps)} GB/s`, x(from) + 6, y(from * gbps) - 9, "start", slope);
  }
  for (const node of nodes) {
    const dot = add(plot, "circle", "", {cx: x(intensity(node)), cy: y(node.gflops),
      r: Math.max(3, 26 * Math.sqrt(node.time_share)), fill: colors.get(node.kernel)});
    explainOnHover(dot, () => node);
  }
}

function drawTable() {
  const columns = [
    ["Node", "name"], ["Operator", "op_type"], ["Kernel", "kernel"], ["Calls", "calls", String],
    ["Time", "time_ms", duration], ["Share", "time_share", percent], ["GFLOP/s", "gflops", rate],
    ["GB/s", "gbps", rate], ["Of limit", "limit_share", percent], ["Bound", "bound"],
    ["Output", "output_bytes", bytes], ["Weights", "weight_bytes", bytes],
  ];
  let [key, direction] = ["time_ms", -1];

  function fill() {
    const wanted = byId("filter").value.toLowerCase();
    const matches = (node) => [node.kernel, ...node.nodes.flatMap(Object.values)]
      .some((text) => text.toLowerCase().includes(wanted));
    const nodes = report.nodes.filter(matches);
    nodes.sort((a, b) => direction * ((a[key] > b[key]) - (a[key] < b[key])));
    byId("rows").replaceChildren();
    for (const node of nodes) {
      const row = add(byId("rows"), "tr", "");
      for (const [, field, format] of columns) {
        add(row, "td", format ? format(node[field]) : node[field] ?? "", format ? {} : {class: "words"});
      }
      if (node.nodes.length > 1) row.cells[1].append(" +" + (node.nodes.length - 1));
      addSwatch(row.cells[2], node.kernel);
      explainOnHover(row.cells[0], () => node);
    }
  }

  for (const [title, field, format] of columns) {
    add(byId("headings"), "th", title, format ? {} : {class: "words"}).addEventListener("click", () => {
      [key, direction] = [field, key === field ? -direction : format ? -1 : 1];
      fill();
    });
  }
  byId("filter").addEventListener("input", fill);
  fill();
}

drawSummary();
drawTimeline();
drawRoofline();
drawTable();
</script>
</body>
</html>
)html";

}  // namespace

std::string profile_page(std::string_view data) {
  std::string page(kBeforeData);
  // Only "<" can end a script element or open a comment in one, and JSON has it only in strings.
  for (const char character : data) {
    if (character == '<') {
      page += "\\u003c";
    } else {
      page += character;
    }
  }
  return page.append(kScript);
}

}  // namespace azl::tools
