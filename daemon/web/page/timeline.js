import { ask } from "./api.js";
import { choices, empty, h, route, share } from "./dom.js";
import { clock, count, day, duration, moment, percent } from "./format.js";

const MINUTE = 60000;
const SPANS = { "10m": "10 minutes", "1h": "Hour", "1d": "Day", "7d": "Week" };
const TICK_MINUTES = { "10m": 2, "1h": 10, "1d": 240, "7d": 1440 };

function place(began, ended, { from, to }) {
  const start = Math.max(began, from);
  return `left: ${share(start - from, to - from)}; width: ${share(Math.min(ended, to) - start, to - from)}`;
}

function bar(job, lane, answer) {
  const busy = job.utilization_percent;
  const label = job.jobs > 1 ? `${count(job.jobs, "short job")} from ${moment(job.began)}`
    : `${job.name} · ${job.repository} · ${job.result ?? "running"} · ${duration((job.ended - job.began) / 1000)}` +
      (busy === null ? "" : ` · ${percent(busy)} busy`);
  const href = job.jobs > 1 ? route("history", lane) : route("job", { id: job.id });
  const tone = job.has_failed ? "bad" : job.result === null ? "active" : job.result === "succeeded" ? "good" : "warn";
  return h("a.bar", { href, title: label, "aria-label": label, class: tone, tabindex: -1,
    style: `${place(job.began, job.ended, answer)}; --busy: ${busy ?? 100}%` }, h("span", null, job.jobs > 1 ? "" : job.name));
}

function outage(each, answer) {
  const ended = each.ended_at ? Date.parse(each.ended_at) : answer.to;
  return h("div.outage", { class: each.kind, title: `${each.kind}: ${each.reason ?? each.name ?? "the host"}`,
    style: place(Date.parse(each.started_at), ended, answer) });
}

function lane(name, isDevice, answer, ticks) {
  const bars = ((isDevice ? answer.devices : answer.runners)[name] ?? []).map((job) => bar(job, isDevice ? { device: name } : {}, answer));
  bars.at(-1)?.setAttribute("tabindex", "0");
  const outages = answer.outages.filter((each) => each.scope === "host" || (isDevice && each.scope === "device" && each.name === name));
  const idle = 100 - (100 * (answer.leased[name] ?? 0)) / (answer.to - answer.from);
  return h("div.lane", { role: "group", "aria-label": name },
    h("span.one-line", { title: name }, name),
    h("div.strip", null, ticks.map((time) => h("i", { style: place(time, time, answer) })),
      outages.map((each) => outage(each, answer)), bars),
    h("span.idle", { class: idle >= 50 ? "warn" : "quiet" }, isDevice && `${percent(Math.max(idle, 0))} idle`));
}

function ticksOf(span, { from, to }) {
  const step = TICK_MINUTES[span] * MINUTE;
  const zone = new Date(to).getTimezoneOffset() * MINUTE;
  const ticks = [];
  for (let time = Math.ceil((from - zone) / step) * step + zone; time < to; time += step) ticks.push(time);
  return ticks;
}

export async function timeline(query, present) {
  const span = Object.hasOwn(SPANS, query.span) ? query.span : "1h";
  const answer = await ask("timeline", { since: span });
  const ticks = ticksOf(span, answer);
  const devices = [...new Set([...(present.status?.devices ?? []).map((device) => device.name), ...Object.keys(answer.devices)])];
  const lanes = [...devices.map((name) => lane(name, true, answer, ticks)),
    ...Object.keys(answer.runners).map((name) => lane(name, false, answer, ticks))];
  const key = (kind, text) => h("span", null, h("i.swatch", { class: kind }), text);
  return [
    h("div.row", null, h("h1", null, "Timeline"), choices("timeline", { span }, "span", SPANS, "Span")),
    lanes.length === 0 ? empty("No job has run in this time.") : h("section.panel.lanes", null, lanes,
      h("div.lane.axis", null, h("span"), h("div", null,
        ticks.map((time) => h("span.quiet", { style: `left: ${share(time - answer.from, answer.to - answer.from)}` },
          span === "7d" ? day(time) : clock(time)))))),
    h("p.legend.quiet", null, key("good", "Succeeded"), key("active", "Running"), key("bad", "Failed"), key("warn", "Cancelled"),
      key("outage", "Drained or quarantined"), h("span", null, "A bar is filled as high as its device was busy.")),
  ];
}

// Tab goes from lane to lane, and the arrows from job to job.
document.addEventListener("keydown", (event) => {
  const step = { ArrowLeft: "previousElementSibling", ArrowRight: "nextElementSibling" }[event.key];
  const next = step && event.target.matches(".bar") && event.target[step];
  if (next && next.matches(".bar")) next.focus();
});
