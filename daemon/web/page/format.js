const NONE = "–";

export function duration(seconds) {
  if (seconds === null) return NONE;
  const whole = Math.max(0, Math.round(seconds));
  const two = (number) => String(Math.floor(number)).padStart(2, "0");
  if (whole < 60) return `${whole}s`;
  if (whole < 3600) return `${Math.floor(whole / 60)}m ${two(whole % 60)}s`;
  return `${Math.floor(whole / 3600)}h ${two((whole % 3600) / 60)}m`;
}

export function size(bytes) {
  if (bytes === null) return NONE;
  return bytes < 2 ** 30 ? `${Math.round(bytes / 2 ** 20)} MiB` : `${+(bytes / 2 ** 30).toFixed(1)} GiB`;
}

export const percent = (figure) => (figure === null ? NONE : `${Math.round(figure)}%`);
export const hours = (figure) => (figure === null ? NONE : figure.toFixed(figure < 100 ? 2 : 0));
export const count = (number, thing) => `${number} ${thing}${number === 1 ? "" : "s"}`;

const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
export const clock = (time, withSeconds) =>
  new Date(time).toLocaleTimeString([], { ...CLOCK, second: withSeconds ? "2-digit" : undefined });
export const day = (time) => new Date(time).toLocaleDateString([], { month: "short", day: "numeric" });
export const moment = (time) => (time === null ? NONE : `${day(time)}, ${clock(time, true)}`);
