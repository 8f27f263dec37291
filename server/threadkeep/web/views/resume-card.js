// Where things stood, for someone who is back after a break.

import { ago, t } from "../lib/language.js";
import { KINDS } from "../state/memory.js";
import { addressOf } from "../state/place.js";
import { X } from "../vendor/icons.js";
import { html } from "../vendor/view.js";
import { IconButton } from "./controls.js";
import { Dates } from "./statements.js";
import { CompactButton } from "./summary.js";
import { PlainText } from "./text.js";

const SHOWN = 5;
const QUOTED_CHARACTERS = 240;

// The card speaks without its sources beside it, so it holds only what they bear out or a person wrote.
const isSound = ({ supported, locked }) => supported || locked;

function LastQuestion({ id, question: { seq, text, answered }, messages }) {
  const answer = messages.find((message) => message.seq > seq && message.role === "user" && message.content);
  return html`<h3 class="label">${t("resume.lastQuestion")}</h3>
    <blockquote class="source"><p dir="auto">${text} <a class="link" href=${addressOf(id, seq)}>#${seq}</a></p></blockquote>
    ${answered
      ? html`<h3 class="label">${t("resume.answer")}</h3>
          <blockquote class="source"><${PlainText} text=${answer.content} limit=${QUOTED_CHARACTERS} /></blockquote>`
      : html`<p class="tag warning">${t("resume.unanswered")}</p>`}`;
}

function Points({ memory, title, statements }) {
  if (!statements.length) return null;
  return html`<h3 class="label">${title}</h3>
    <ul>
      ${statements.map((each) => html`<li key=${each.id} dir="auto">${each.text}<${Dates} holder=${memory} statement=${each} /></li>`)}
    </ul>`;
}

export function ResumeCard({ memory }) {
  const resume = memory.resume.value;
  if (!resume) return null;
  // Goals and decisions say most about where things stood, and newer ones more than older.
  const standing = resume.statements
    .filter((each) => each.kind !== "question" && isSound(each))
    .reverse()
    .sort((a, b) => KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind));
  const doubtful = resume.statements.filter((each) => !isSound(each)).length;
  const behind = memory.nextPrompt.value?.omitted?.length > 0;
  return html`<section class="resume" aria-label=${t("resume.title")}>
    <header>
      <h2>${t("resume.title")}</h2>
      <${IconButton} icon=${X} label=${t("action.dismiss")} onClick=${memory.endBreak} />
    </header>
    <p class="hint">${t("resume.since", { ago: ago(Date.now() - resume.idle_seconds * 1000) })}</p>
    ${resume.last_question && html`<${LastQuestion} id=${memory.id} question=${resume.last_question} messages=${resume.messages} />`}
    <${Points} memory=${memory} title=${t("resume.standing")} statements=${standing.slice(0, SHOWN)} />
    <${Points} memory=${memory} title=${t("kind.question")} statements=${resume.open_questions.filter(isSound)} />
    ${doubtful > 0 && html`<p class="hint">${t("resume.doubtful", { count: doubtful })}</p>`}
    ${behind && html`<p>${t("resume.behind")}</p><${CompactButton} memory=${memory} />`}
    ${!behind && !resume.statements.length && !memory.conversation.value.closed && html`<p class="hint">${t("resume.verbatim")}</p>`}
  </section>`;
}
