// Rows that lead somewhere: a conversation, or a message that was found.

import { inChat } from "../lib/drafts.js";
import { ago, day, t } from "../lib/language.js";
import { ME } from "../state/me.js";
import { dialog } from "../state/notices.js";
import { Outbox } from "../state/outbox.js";
import { addressOf, openId, revealChat } from "../state/place.js";
import { EyeOff, GitBranch, UserRound } from "../vendor/icons.js";
import { html } from "../vendor/view.js";
import { Icon } from "./controls.js";
import { Dialog } from "./dialog.js";
import { Source } from "./source.js";

const LEAD_CHARACTERS = 30;

export const titleOf = (conversation) => conversation.title || t("list.untitled");

function Unfinished({ id }) {
  if (Outbox.of(id).sends.length) return html`<span class="tag warning writes">${t("list.unsent")}</span>`;
  return inChat(id, "message").fields.text?.trim() && html`<span class="tag writes">${t("list.draft")}</span>`;
}

export function ConversationLink({ conversation }) {
  const { id, user, settings } = conversation;
  return html`<a href=${addressOf(id)} aria-current=${id === openId.value && "page"} onClick=${revealChat}>
    <span class="title" dir="auto">${titleOf(conversation)}</span>
    <span class="hint">
      ${ago(conversation.updated_at)}
      ${id !== openId.value && html`<${Unfinished} id=${id} />`}
      ${conversation.forked_from && html`<${Icon} shape=${GitBranch} />${t("list.fork")}`}
      ${settings.isolated && html`<${Icon} shape=${EyeOff} />${t("list.private")}`}
      ${user && user !== ME && html`<${Icon} shape=${UserRound} /><span class="title" dir="auto">${user}</span>`}
    </span>
  </a>`;
}

/** Marks each of `words`. `brief` starts near the first, for a row too narrow for the whole. */
export function Excerpt({ text, words, brief }) {
  const pattern = words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|");
  const [lead, ...rest] = text.split(new RegExp(`(${pattern})`, "i"));
  const clipped = brief && rest.length > 0 && lead.length > LEAD_CHARACTERS;
  return html`<span class="excerpt" dir="auto">
    ${clipped ? `…${lead.slice(-LEAD_CHARACTERS).toWellFormed()}` : lead}${rest.map((part, n) => (n % 2 ? part : html`<mark>${part}</mark>`))}
  </span>`;
}

/** A retired message has no place in its chat to land on, so it is quoted instead. */
export function HitLink({ hit, words }) {
  const { conversation_id: id, seq, retired } = hit;
  function quote(event) {
    event.preventDefault();
    dialog.value = html`<${Dialog} title=${titleOf(hit)}><${Source} conversation_id=${id} seq=${seq} /><//>`;
  }
  return html`<a href=${addressOf(id, seq)} onClick=${retired ? quote : revealChat}>
    <span class="title" dir="auto">${titleOf(hit)}</span>
    <${Excerpt} text=${hit.excerpt} words=${words} brief />
    <span class="hint">${day(hit.created_at)}${retired && html`<span class="tag">${t("source.retired")}</span>`}</span>
  </a>`;
}
