// Quotes a stored message, as the source of a statement or as something recalled.

import { api, conversationPath } from "../lib/api.js";
import { useLoaded } from "../lib/hooks.js";
import { t } from "../lib/language.js";
import { closeDialog, report } from "../state/notices.js";
import { addressOf } from "../state/place.js";
import { html } from "../vendor/view.js";
import { Problem, Working } from "./controls.js";
import { PlainText } from "./text.js";

const QUOTED_CHARACTERS = 400;

export const speakerOf = (message) => message.name || t(`role.${message.role}`);

/** A span counts code points, and a string's own indexes do not. */
function partOf(text, [start, end]) {
  const points = [...text];
  return `${start > 0 ? "…" : ""}${points.slice(start, end).join("")}${end < points.length ? "…" : ""}`;
}

async function fetchMessage(conversationId, seq) {
  const query = { after: seq - 1, limit: 1, retired: true };
  const { data } = await api.get(`${conversationPath(conversationId)}/messages`, query);
  return data[0]?.seq === seq ? data[0] : { seq, role: "user", status: "erased" };
}

function WayThere({ thread, conversationId, message }) {
  if (conversationId !== thread.id) return html`<a class="link" href=${addressOf(conversationId)}>${t("source.elsewhere")}</a>`;
  if (message.retired) return html`<span class="hint">${t("source.retired")}</span>`;
  function reveal() {
    closeDialog();
    thread.reveal(message.seq).catch(report);
  }
  return thread.canReveal(message.seq) && html`<button type="button" class="link" onClick=${reveal}>${t("source.show")}</button>`;
}

export function Source({ thread, seq, span, conversationId = thread.id }) {
  const epoch = thread.memory.conversation.value?.epoch;
  const { value: message, error, reload } = useLoaded(() => fetchMessage(conversationId, seq), [conversationId, seq, epoch]);
  if (error) return html`<${Problem} error=${error} onRetry=${reload} />`;
  if (!message) return html`<${Working} />`;
  return html`<blockquote class="source">
    <p class="source-heading">
      <span class="title">#${seq} · ${speakerOf(message)}${span && ` · ${t("source.part")}`}</span>
      <${WayThere} thread=${thread} conversationId=${conversationId} message=${message} />
    </p>
    ${message.status === "erased"
      ? html`<p class="aside">${t("status.erased")}</p>`
      : html`<${PlainText} text=${span ? partOf(message.content, span) : message.content} limit=${QUOTED_CHARACTERS} />`}
  </blockquote>`;
}
