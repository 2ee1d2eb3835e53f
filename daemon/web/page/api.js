const TOKEN_KEY = "harrier-token";

// The token leaves the address at once, so that a link can be shared without it.
const given = new URLSearchParams(location.search).get("token");
if (given) {
  localStorage.setItem(TOKEN_KEY, given);
  history.replaceState(null, "", location.pathname + location.hash);
}

/** Rejects with an Error whose `status` is that of the reply, or 0 if none came. */
async function call(path, options) {
  const headers = { Authorization: `Bearer ${localStorage.getItem(TOKEN_KEY) ?? ""}` };
  let reply, answer;
  try {
    reply = await fetch(`api/${path}`, { ...options, headers, signal: AbortSignal.timeout(15000) });
    answer = await reply.json();
  } catch {
    throw Object.assign(new Error("Harrier does not answer."), { status: 0 });
  }
  if (!reply.ok) throw Object.assign(new Error(answer.error), { status: reply.status });
  return answer;
}

export const ask = (question, query = {}) => call(`${question}?${new URLSearchParams(query)}`);
export const order = (action, details) => call(action, { method: "POST", body: JSON.stringify(details) });
