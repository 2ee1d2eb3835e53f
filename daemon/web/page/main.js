import { confirmActions } from "./actions.js";
import { ask } from "./api.js";
import { empty, route, update } from "./dom.js";
import { clock } from "./format.js";
import { history } from "./history.js";
import { job } from "./job.js";
import { now } from "./now.js";
import { timeline } from "./timeline.js";
import { usage } from "./usage.js";

const VIEWS = { now, timeline, history, usage, job };
const PAUSE_MS = 2000;
const main = document.getElementById("view");
let shownAddress, shownName, answeredAt, timer;
let round = 0;

function say(id, text) {
  const banner = document.getElementById(id);
  if (banner.textContent !== text) banner.textContent = text;
  banner.hidden = !text;
}

function show(name, content) {
  const isElsewhere = shownAddress !== location.hash;
  // A form and a log hold what belongs to the last address.
  if (isElsewhere && (name !== shownName || name === "job" || (name === "history" && !main.contains(document.activeElement))))
    main.replaceChildren();
  update(main, content.filter(Boolean));
  if (isElsewhere) main.querySelector("form")?.reset();
  if (shownName !== undefined && name !== shownName) main.focus({ preventScroll: true });
  [shownAddress, shownName] = [location.hash, name];
  for (const link of document.querySelectorAll("header [data-view]"))
    link.ariaCurrent = link.dataset.view === name ? "page" : null;
}

function showPresent(present, name) {
  answeredAt = Date.now();
  document.title = `${name[0].toUpperCase()}${name.slice(1)} · ${present.host} · Harrier`;
  document.getElementById("host").textContent = present.host;
  document.getElementById("clock").textContent = clock(present.time, true);
  say("notice", present.notice);
  say("trouble", present.status ? "" : `The daemon is away, so no new job is taken. Those that have begun run on. ${present.absence ?? ""}`);
  main.classList.remove("stale");
}

async function refresh() {
  clearTimeout(timer);
  const began = performance.now();
  const own = ++round;
  const [path, search] = location.hash.replace(/^#\/?/, "").split(/\?(.*)/s);
  const name = Object.hasOwn(VIEWS, path) ? path : "now";
  const query = Object.fromEntries(new URLSearchParams(search));
  try {
    const present = await ask("now");
    if (own !== round) return;
    showPresent(present, name);
    const content = await VIEWS[name](query, present);
    if (own !== round) return;
    show(name, content);
    await VIEWS[name].afterwards?.(query);
  } catch (error) {
    if (own !== round) return;
    if (error.status === 0) {
      say("trouble", `The daemon is away, or cannot be reached.${answeredAt ? ` This is how things stood at ${clock(answeredAt, true)}.` : ""}`);
      main.classList.add("stale");
    } else {
      show("error", [empty(error.status === 401 ? "This page needs its token. Run sudo harrier web on the host, and open the address that it prints."
        : error.message)]);
    }
  }
  // A question that takes long is asked less often, so that a page on a wall costs the host little.
  if (own === round) timer = setTimeout(() => document.hidden || refresh(), Math.min(PAUSE_MS + 10 * (performance.now() - began), 15000));
}

document.addEventListener("submit", (event) => {
  event.preventDefault();
  location.hash = route(event.target.dataset.view, Object.fromEntries(new FormData(event.target)));
});
document.addEventListener("visibilitychange", () => document.hidden || refresh());
window.addEventListener("hashchange", refresh);
confirmActions(refresh);
refresh();
