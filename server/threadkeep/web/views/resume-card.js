// Where things stood, for someone who is back after a break.

import { ago, t } from "../lib/language.js";
import { KINDS } from "../state/memory.js";
import { X } from "../vendor/icons.js";
import { html } from "../vendor/view.js";
import { IconButton } from "./controls.js";
import { Dates } from "./statements.js";
import { CompactButton } from "./summary.js";

const SHOWN = 5;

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
    .filter(({ kind }) => kind !== "question")
    .reverse()
    .sort((a, b) => KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind));
  const behind = memory.nextPrompt.value?.omitted?.length > 0;
  return html`<section class="resume" aria-label=${t("resume.title")}>
    <header>
      <h2>${t("resume.title")}</h2>
      <${IconButton} icon=${X} label=${t("action.dismiss")} onClick=${memory.endBreak} />
    </header>
    <p class="hint">${t("resume.since", { ago: ago(Date.now() - resume.idle_seconds * 1000) })}</p>
    <${Points} memory=${memory} title=${t("resume.standing")} statements=${standing.slice(0, SHOWN)} />
    <${Points} memory=${memory} title=${t("kind.question")} statements=${resume.open_questions} />
    ${behind && html`<p>${t("resume.behind")}</p><${CompactButton} memory=${memory} />`}
    ${!behind && !resume.statements.length && html`<p>${t("resume.verbatim")}</p>`}
  </section>`;
}
