import { cancelButton } from "./actions.js";
import { ask } from "./api.js";
import { badge, h, route, table } from "./dom.js";
import { duration, moment, percent, size } from "./format.js";
import { followLog } from "./log.js";

function facts(job) {
  const filtered = (name) => job[name] && h("a", { href: route("history", { [name]: job[name] }) }, job[name]);
  const page = /^https?:\/\//.test(job.link) && h("a", { href: job.link, rel: "noreferrer" }, "Open on the server");
  const all = { Repository: filtered("repository"), Workflow: job.workflow, Ref: job.ref, Actor: job.actor, Server: job.server,
    Pool: filtered("pool"), Runner: job.runner, Started: moment(job.started_at), Time: duration(job.seconds),
    "Wait for devices": job.devices.length > 0 && duration(job.wait_seconds), Link: page };
  return h("dl.panel.facts", null, Object.entries(all).filter(([, value]) => value)
    .map(([name, value]) => h("div", null, h("dt.quiet", null, name), h("dd", null, value))));
}

function deviceRow(record) {
  return [h("a", { href: route("history", { device: record.name }), title: record.id }, record.name), duration(record.seconds),
    percent(record.utilization_percent), percent(record.peak_utilization_percent), size(record.peak_memory_bytes),
    record.fault ? h("span.bad", null, record.fault) : "None seen"];
}

function stepItem(step, job) {
  const state = step.result ?? (step.started_at && !job.result ? "running" : job.result ? "unknown" : "pending");
  return h("li.row", null, badge(state), h("span.name", null, step.name), h("span.quiet", null, duration(step.seconds)));
}

export async function job(query, present) {
  const entry = await ask("job", { id: query.id ?? "" });
  const runner = present.status?.runners.find((each) => each.job?.history_id === entry.id);
  const heldUntil = runner?.job.held_until;
  return [
    h("div.row", null, h("h1", null, entry.name), badge(entry.result ?? "running"), runner && cancelButton(runner)),
    h("div", null, entry.faults.map((fault) => h("p.banner.bad", null, fault)),
      heldUntil && h("p.banner", null, `It is held until ${moment(heldUntil)}. Enter it with: harrier shell ${runner.name}`)),
    facts(entry),
    h("div", null, entry.device_records.length > 0 && h("section.panel", null, h("h2", null, "Device record"),
      table(["Device", "Leased", "Busy", "At most", "Peak memory", "Faults"], entry.device_records.map(deviceRow)))),
    h("div.steps-and-log", null,
      h("section.panel", null, h("h2", null, "Steps"), h("ol.steps", null, (entry.steps ?? []).map((step) => stepItem(step, entry)))),
      h("div.log", { id: "log", role: "region", "aria-label": "Log", tabindex: 0, "data-keeps-content": true })),
  ];
}

job.afterwards = (query) => followLog(document.getElementById("log"), query.id);
