// Tries again whatever waits in an outbox, and connects for the conversations that are not open.

import { sessionEnd } from "../lib/access.js";
import { apiUrl, conversationPath } from "../lib/api.js";
import { explain } from "../lib/errors.js";
import { t } from "../lib/language.js";
import { Socket } from "../lib/socket.js";
import { reloadList } from "./library.js";
import { warn } from "./notices.js";
import { Outbox } from "./outbox.js";
import { addressOf, openId } from "./place.js";

const ROUND_MS = 1500;

/** By outbox. */
const errands = new Map();
/** The keys of the sends that waited at the last round. A newer one is left to the tab that made it. */
let seen = new Set();

function startErrand(outbox) {
  const keys = outbox.waiting.map(({ key }) => key);
  const socket = new Socket({
    url: () => apiUrl(`${conversationPath(outbox.id)}/ws`),
    onFrame(frame) {
      if (frame.type === "ready") outbox.connect(socket);
      if (frame.type === "message") outbox.acknowledge(frame.message);
      if (frame.type === "error") outbox.fail(frame.key, frame);
    },
    onDrop: () => outbox.disconnect(socket),
    onGone: () => outbox.waiting.forEach(({ key }) => outbox.refuse(key, { code: "chat_gone" })),
  });
  errands.set(outbox, { socket, keys });
}

function endErrand(outbox) {
  const { socket, keys } = errands.get(outbox);
  errands.delete(outbox);
  socket.close();
  outbox.disconnect(socket);
  reloadList();
  const refused = outbox.sends.find(({ key, error }) => error && keys.includes(key));
  if (!refused || outbox.id === openId.peek()) return;
  warn({ lead: t("outbox.refused"), subject: explain(refused.error).lead, link: { href: addressOf(outbox.id), label: t("outbox.show") } });
}

function round() {
  for (const outbox of errands.keys()) if (outbox.id === openId.peek() || !outbox.waiting.length) endErrand(outbox);
  for (const outbox of Outbox.all) {
    const isLate = seen.has(outbox.waiting[0]?.key);
    if (isLate && outbox.id !== openId.peek() && !errands.has(outbox)) startErrand(outbox);
    if (isLate || outbox.stopping) outbox.flush();
  }
  seen = new Set(Outbox.all.flatMap(({ waiting }) => waiting.map(({ key }) => key)));
}

export function startCourier() {
  round();
  const timer = setInterval(round, ROUND_MS);
  sessionEnd.addEventListener("abort", () => clearInterval(timer));
}
