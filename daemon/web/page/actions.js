import { order } from "./api.js";
import { h } from "./dom.js";

const part = (name) => document.getElementById(`confirm${name}`);

function button(label, subject, action, details, effect) {
  const wish = { action, details, label, title: `${label} ${subject}?`, effect };
  return h("button", { type: "button", "data-wish": JSON.stringify(wish), "aria-label": `${label} ${subject}` },
    subject === "the host" ? `${label} ${subject}` : label);
}

/** `target` is `{device}`, `{pool}`, or empty for the host. */
export function intakeButton(target, isOut) {
  const subject = target.device ?? (target.pool ? `the pool ${target.pool}` : "the host");
  const ends = target.pool ? "It takes jobs again." : target.device ? "It is checked, and then takes jobs again." :
    "This ends every drain and every quarantine.";
  return isOut
    ? button("Resume", subject, "resume", target, ends)
    : button("Drain", subject, "drain", target, "It takes no new jobs. Those that have begun run on.");
}

/** It names the job too, so that a late answer cannot end the runner's next one. */
export function cancelButton(runner) {
  const { name, repository, history_id: job, held_until: isHeld } = runner.job;
  const effect = isHeld ? "loses its processes and its devices, and any shell in it ends" : "ends as cancelled";
  return button(isHeld ? "Release" : "Cancel", `the job on ${runner.name}`, "cancel", { runner: runner.name, job },
    `“${name}” of ${repository} ${effect}.`);
}

export function confirmActions(onDone) {
  let wish;
  document.addEventListener("click", (event) => {
    const pressed = event.target.closest("[data-wish]");
    if (!pressed) return;
    wish = JSON.parse(pressed.dataset.wish);
    part("-title").textContent = wish.title;
    part("-text").textContent = wish.effect;
    part("-error").textContent = "";
    part("-yes").textContent = wish.action === "cancel" ? `${wish.label} the job` : wish.label;
    part("").showModal();
  });
  part("-no").addEventListener("click", () => part("").close());
  part("-yes").addEventListener("click", async () => {
    try {
      await order(wish.action, wish.details);
      part("").close();
      onDone();
    } catch (error) {
      part("-error").textContent = error.message;
    }
  });
}
