// Quotes a stored message, as the source of a statement or as something recalled, and can erase it.

import { api, conversationPath } from "../lib/api.js";
import { useAction, useLoaded } from "../lib/hooks.js";
import { t } from "../lib/language.js";
import { eraseMessage, rewrites } from "../state/erasing.js";
import { ME } from "../state/me.js";
import { addressOf, openId } from "../state/place.js";
import { Trash2 } from "../vendor/icons.js";
import { html, useState } from "../vendor/view.js";
import { IconButton, Problem, Working, useTakenFocus } from "./controls.js";
import { Losses } from "./losses.js";
import { PlainText } from "./text.js";

const QUOTED_CHARACTERS = 400;

/** `user` is the conversation's, where it may be someone other than the reader. */
export const speakerOf = ({ name, role }, user) => name || (role === "user" && user !== ME && user) || t(`role.${role}`);

/** A span counts code points, and a string's own indexes do not. */
function partOf(text, [start, end]) {
  const points = [...text];
  return `${start > 0 ? "…" : ""}${points.slice(start, end).join("")}${end < points.length ? "…" : ""}`;
}

async function fetchMessage(conversationId, seq) {
  const query = { after: seq - 1, limit: 1, retired: true };
  const { data } = await api.get(`${conversationPath(conversationId)}/messages`, query);
  return data[0]?.seq === seq ? data[0] : { status: "erased" };
}

/** Asks in place, since a source may itself stand in a dialog. */
function Erasure({ conversationId, seq, onClose }) {
  const erase = useAction(() => eraseMessage(conversationId, seq).then(onClose));
  return html`<form class="editor" onSubmit=${erase.run}>
    <p class="hint">${t("message.eraseBody")}</p>
    <${Losses} id=${conversationId} seq=${seq} />
    <${Problem} error=${erase.error} />
    <div class="buttons">
      <button type="button" class="button" ref=${useTakenFocus()} onClick=${onClose}>${t("action.cancel")}</button>
      <button class="button danger" aria-busy=${erase.busy}>${t("message.erase")}</button>
    </div>
  </form>`;
}

function WayThere({ conversationId, message: { seq, retired } }) {
  if (retired) return html`<span class="tag">${t("source.retired")}</span>`;
  const label = t(conversationId === openId.value ? "source.show" : "source.elsewhere");
  return html`<a class="link" href=${addressOf(conversationId, seq)}>${label}</a>`;
}

export function Source({ conversation_id: conversationId, seq, span, user }) {
  const [erasing, setErasing] = useState(false);
  const { value: message, error, reload } = useLoaded(() => fetchMessage(conversationId, seq), [conversationId, seq, rewrites.value]);
  if (error) return html`<${Problem} error=${error} onRetry=${reload} />`;
  if (!message) return html`<${Working} />`;
  if (message.status === "erased") return html`<p class="source aside">#${seq} · ${t("status.erased")}</p>`;
  return html`<blockquote class="source">
    <p class="source-heading">
      <span class="title">#${seq} · ${speakerOf(message, user)}${span && ` · ${t("source.part")}`}</span>
      <${WayThere} conversationId=${conversationId} message=${message} />
      <${IconButton} class="writes" icon=${Trash2} label=${t("source.erase", { seq })} onClick=${() => setErasing(true)} />
    </p>
    <${PlainText} text=${span ? partOf(message.content, span) : message.content} limit=${QUOTED_CHARACTERS} />
    ${message.images.length > 0 && html`<p class="hint">${t("images.count", { count: message.images.length })}</p>`}
    ${erasing && html`<${Erasure} conversationId=${conversationId} seq=${seq} onClose=${() => setErasing(false)} />`}
  </blockquote>`;
}
