import { ask } from "./api.js";
import { choices, empty, h, route, share } from "./dom.js";
import { count, hours, percent } from "./format.js";

const GROUPINGS = { repository: "Repository", workflow: "Workflow", pool: "Pool", device: "Device" };
const PERIODS = { "1d": "Day", "7d": "Week", "30d": "30 days", "365d": "Year" };
const MOST_BARS = 50;

function bar(row, query, measure, longest) {
  const { device_hours_leased: leased, device_hours_busy: busy } = row;
  const used = busy === null || leased === 0 ? null : (100 * busy) / leased;
  const name = row.name || "(none)";
  const href = route("history", { [query.by]: row.name, since: query.since });
  return h("li", null,
    h("span.one-line", { title: name }, query.by === "workflow" || !row.name ? name : h("a", { href }, name)),
    h("div.amount", null, h("div.leased", { style: `width: ${share(row[measure], longest)}` },
      h("div.fill", { style: `width: ${share(busy, leased)}` }))),
    h("span.numbers", null, `${hours(row[measure])} h`,
      used !== null && h("span", { class: used < 10 ? "bad" : "quiet" }, ` · ${percent(used)} busy`),
      h("span.quiet", null, ` · ${count(row.jobs, "job")}`)));
}

export async function usage(given) {
  const query = { by: "repository", since: "30d", ...given };
  const answer = await ask("usage", query);
  const hasLeases = answer.usage.some((row) => row.device_hours_leased > 0);
  const measure = hasLeases ? "device_hours_leased" : "job_hours";
  const rows = answer.usage.slice(0, MOST_BARS);
  const key = (kind, text) => h("span", null, h("i.swatch", { class: kind }), text);
  return [
    h("div.row", null, h("h1", null, "Usage"), choices("usage", query, "by", GROUPINGS, "By"),
      choices("usage", query, "since", PERIODS, "Period")),
    rows.length === 0 ? empty("No job has run in this time.")
      : h("ol.panel.chart", null, rows.map((row) => bar(row, query, measure, rows[0][measure]))),
    h("p.legend.quiet", null, key("leased", hasLeases ? "Device-hours leased" : "Hours in jobs"),
      hasLeases && key("active", "Of those, busy"),
      h("a", { href: `data:text/csv;charset=utf-8,${encodeURIComponent(answer.csv)}`, download: "harrier-usage.csv" },
        answer.usage.length > rows.length ? `All ${answer.usage.length} as CSV` : "Save as CSV")),
  ];
}
