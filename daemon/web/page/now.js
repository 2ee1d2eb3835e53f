import { cancelButton, intakeButton } from "./actions.js";
import { badge, empty, h, jobLink, route, share, table, toneOf } from "./dom.js";
import { clock, duration, percent, size } from "./format.js";

function meter(label, text, part, whole) {
  return h("div.meter", null, h("span.quiet", null, label), h("span", null, text),
    h("div.track", null, h("div.fill", { style: `width: ${share(part, whole)}` })));
}

function deviceCard(device, present) {
  const job = present.running.find((each) => device.state === "leased" && each.devices.includes(device.name));
  const isOut = device.drained || device.reason !== null;
  const facts = [device.model ?? device.vendor, device.temperature_celsius !== null && `${device.temperature_celsius} °C`];
  const idleText = { free: "Free, and healthy", checking: "Being checked", drained: "Drained by the operator" };
  return h("article.card", { class: toneOf(device.state), "data-device": device.name },
    h("div.row", null,
      h("h3", null, h("a", { href: route("history", { device: device.name }) }, device.name)),
      badge(device.state), device.drained && device.state !== "drained" && badge("drained"),
      intakeButton({ device: device.name }, isOut)),
    h("p.quiet.one-line", null, facts.filter(Boolean).join(" · ")),
    h("div.tenant", null, job
      ? [h("p.one-line", null, jobLink(job.id, job.name)),
        h("p.quiet.one-line", null, `${job.repository} · ${job.result ? "held" : duration(job.seconds)}`)]
      : h("p", { class: device.reason ? "bad" : "quiet" }, device.reason ?? idleText[device.state] ?? device.runner)),
    meter("Utilisation", percent(device.utilization_percent), device.utilization_percent, 100),
    meter("Memory", `${size(device.memory_used_bytes)} of ${size(device.memory_bytes)}`, device.memory_used_bytes,
      device.memory_bytes));
}

function runnerRow(runner, present) {
  const job = runner.job;
  const doing = job && h("p", null, jobLink(job.history_id, job.name),
    h("span.quiet", null, ` ${job.repository} · ${duration((present.time - Date.parse(job.started_at)) / 1000)}`));
  const held = job?.held_until && `It failed, and is held until ${clock(job.held_until, true)} for a shell`;
  const reason = held ?? runner.reason ?? (runner.state === "idle" && "Listening for jobs");
  return [runner.name, badge(runner.state), h("div", null, doing, reason && h("p.quiet", null, reason)), job && cancelButton(runner)];
}

function poolSection(name, present) {
  const { runners, on_demand_pools: onDemand, drains } = present.status;
  const demand = onDemand.find((pool) => pool.name === name);
  const own = runners.filter((runner) => runner.pool === name);
  const labels = (demand ?? own[0]).labels;
  return h("section.panel", { "data-pool": name },
    h("div.row", null, h("h3", null, name ?? "Runners with no pool"), demand && badge(demand.state),
      h("span.quiet.one-line", null, name && labels.join(", ")),
      name && !drains.host && intakeButton({ pool: name }, drains.pools.includes(name.toLowerCase()))),
    demand && h("p.quiet", null, `On demand, with ${demand.assigned_jobs} of ${demand.capacity} jobs. ${demand.reason ?? ""}`),
    own.length > 0 && table(["Runner", "State", "Job, or why none", ""], own.map((runner) => runnerRow(runner, present))));
}

function figure(value, label, tone) {
  return h("div.figure", null, h("strong", { class: tone }, String(value)), h("span.quiet", null, label));
}

export function now(query, present) {
  if (!present.status) {
    const rows = present.running.map((job) => [jobLink(job.id, job.name), job.repository, job.runner, job.devices.join(", ")]);
    return [h("h1", null, "Now"), rows.length ? h("section.panel", null, table(["Job", "Repository", "Runner", "Devices"], rows))
      : empty("No job runs.")];
  }
  const { devices, runners, on_demand_pools: onDemand, drains } = present.status;
  const inState = (...states) => devices.filter((device) => states.includes(device.state)).length;
  const readings = devices.map((device) => device.utilization_percent).filter((reading) => reading !== null);
  const out = inState("quarantined", "drained");
  const stuck = runners.filter((runner) => toneOf(runner.state) === "bad").length;
  const pools = [...new Set([...runners.map((runner) => runner.pool), ...onDemand.map((pool) => pool.name)])];
  return [
    h("div.row", null, h("h1", null, "Now"), drains.host && badge("drained"), intakeButton({}, drains.host)),
    h("div.figures", null,
      figure(runners.filter((runner) => runner.state === "busy").length, "jobs running"),
      devices.length > 0 && figure(`${inState("leased")} of ${devices.length}`, "devices leased"),
      readings.length > 0 && figure(percent(readings.reduce((sum, each) => sum + each) / readings.length), "utilisation"),
      devices.length > 0 && figure(out, "devices out of service", out > 0 && "bad"),
      figure(stuck, "runners in trouble", stuck > 0 && "bad")),
    h("section.cards", { "aria-label": "Devices" }, devices.map((device) => deviceCard(device, present))),
    h("section.pools", { "aria-label": "Runners" },
      pools.length ? pools.map((name) => poolSection(name, present)) : empty("No runner is registered.")),
  ];
}
