import { ask } from "./api.js";
import { badge, empty, h, jobLink, route, table } from "./dom.js";
import { duration, moment, percent, size } from "./format.js";

const PERIODS = { "": "Any time", "1h": "Last hour", "1d": "Last day", "7d": "Last week", "30d": "Last 30 days" };
const MOST = 1000;

function filters(query, present) {
  const field = (name, label, known) => h("label", null, label,
    h("input", { name, value: query[name], list: `known-${name}`, autocomplete: "off" }),
    h("datalist", { id: `known-${name}` }, [...new Set(known)].filter(Boolean).map((value) => h("option", { value }))));
  const periods = { ...(query.since && { [query.since]: `Last ${query.since}` }), ...PERIODS };
  return h("form.filters", { "data-view": "history" },
    field("repository", "Repository", []),
    field("pool", "Pool", present.status?.runners.map((runner) => runner.pool)),
    field("device", "Device", present.status?.devices.map((device) => device.name)),
    h("label", null, "Since", h("select", { name: "since" },
      Object.entries(periods).map(([value, text]) => h("option", { value, selected: value === (query.since ?? "") }, text)))),
    h("label.switch", null, h("input", { type: "checkbox", name: "failed", value: "1", checked: Boolean(query.failed) }), "Failed only"),
    h("button.primary", null, "Filter"));
}

function jobRow(job) {
  return [
    h("div", null, jobLink(job.id, job.name), job.faults.map((fault) => h("p.bad", null, fault))),
    badge(job.result),
    h("a.plain", { href: route("history", { repository: job.repository }) }, job.repository),
    moment(job.started_at), duration(job.seconds), job.devices.join(", "),
    job.utilization_percent !== null && percent(job.utilization_percent),
    job.peak_memory_bytes !== null && size(job.peak_memory_bytes),
  ];
}

export async function history(query, present) {
  const head = [h("h1", null, "History"), filters(query, present)];
  let answer;
  try {
    answer = await ask("jobs", query);
  } catch (error) {
    if (error.status !== 400) throw error;
    return [...head, empty(error.message)];
  }
  const outageRow = (each) => [`${each.scope} ${each.name ?? ""}`, badge(each.kind), moment(each.started_at),
    each.ended_at ? moment(each.ended_at) : "It lasts", each.reason];
  const limit = Math.min(answer.jobs.length * 3, MOST);
  return [
    ...head,
    answer.jobs.length === 0 ? empty("The history has no such job.") : h("section.panel.jobs", null,
      table(["Job", "Result", "Repository", "Started", "Time", "Devices", "Busy", "Peak memory"], answer.jobs.map(jobRow))),
    h("p", null, answer.has_more && (answer.jobs.length < MOST
      ? h("a", { href: route("history", { ...query, limit }) }, "Show earlier jobs")
      : "There are earlier jobs. Narrow the filters, or use harrier jobs --limit.")),
    answer.outages.length > 0 && h("section.panel", null, h("h2", null, "Out of service"),
      table(["What", "Why", "From", "Until", "Reason"], answer.outages.map(outageRow))),
  ];
}
