// The time zone by which a conversation counts its days.

import { api, conversationPath } from "../lib/api.js";

/** Gives a conversation that has no zone the browser's. A refusal leaves it with the server's. */
export async function offerZone({ id, settings }) {
  if (settings.timezone) return;
  const timezone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  await api.patch(conversationPath(id), { settings: { ...settings, timezone } }).catch(() => null);
}
