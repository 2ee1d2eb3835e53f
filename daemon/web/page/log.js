import { ask } from "./api.js";
import { h } from "./dom.js";

const MOST_LINES = 20000;
const MARKERS = { group: "heading", error: "bad", warning: "warn", notice: "active", debug: "quiet" };
// eslint-disable-next-line no-control-regex
const COLOUR = /\x1b\[[0-9;]*m/g;

function lineOf(raw) {
  const [, marker, text] = raw.replace(COLOUR, "").match(/^(?:\d{4}-\S+Z )?(?:##\[(\w+)\])?(.*)$/s);
  if (marker === "endgroup") return null;
  const isKnown = Object.hasOwn(MARKERS, marker);
  return h("div", { class: isKnown && MARKERS[marker] }, (marker && !isKnown ? `##[${marker}]` : "") + text || " ");
}

/** Adds to the box what is new, and keeps its end in sight unless the reader has scrolled up. */
export async function followLog(box, id) {
  const answer = await ask("log", { id, offset: box.offset ?? "" });
  if (!answer.is_kept) return box.replaceChildren(h("div.quiet", null, "The host has no copy of this log."));
  if (box.offset === undefined) {
    box.replaceChildren();
    if (answer.begin > 0) box.append(h("div.quiet", null, `This is the log's end. harrier logs ${id} prints all of it.`));
  } else if (box.offset !== answer.begin) {
    return;
  }
  const isAtEnd = box.scrollTop + box.clientHeight >= box.scrollHeight - 20;
  box.append(...answer.text.split("\n").slice(0, answer.text.endsWith("\n") ? -1 : undefined).slice(-MOST_LINES)
    .filter(Boolean).map(lineOf).filter(Boolean));
  while (box.childElementCount > MOST_LINES) box.firstElementChild.remove();
  // A log that outruns the page is taken up again at its end.
  box.offset = answer.size - answer.end > 2 ** 21 ? undefined : answer.end;
  if (isAtEnd) box.scrollTop = box.scrollHeight;
}
