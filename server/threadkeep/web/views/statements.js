// Statements by kind. Each opens onto its sources, and can be corrected where it stands.
// Their `holder`, a summary's or a profile's, gives `revise(change)`, `sourcesOf(statement)` and `timezone`.

import { day, period, t } from "../lib/language.js";
import { KINDS } from "../state/memory.js";
import { notify, pressed } from "../state/notices.js";
import { addressOf } from "../state/place.js";
import { Lock, Pencil, Plus, Trash2, TriangleAlert } from "../vendor/icons.js";
import { html, useState } from "../vendor/view.js";
import { Icon, focusSoon } from "./controls.js";
import { Correction, StrayCorrections, correctionOf, draftsOf } from "./corrections.js";
import { Editor } from "./editor.js";
import { Source } from "./source.js";

const SOURCES_IN_LINE = 3;
const SOURCES_AT_ONCE = 6;

/** A changed statement is a new one, so the focus has nowhere to return to but the heading. */
export async function revise(holder, change) {
  await holder.revise(change);
  notify(t("notice.revised"));
  focusSoon("#statements-heading");
}

/** When a statement was said, and what its relative dates meant then. */
export function Dates({ holder, statement: { said_at: saidAt, dates = [] } }) {
  const parts = [
    saidAt && t("statement.said", { day: day(saidAt, holder.timezone) }),
    ...dates.map(({ words, date }) => t("statement.meant", { words, date: period(date) })),
  ].filter(Boolean);
  return parts.length > 0 && html`<span class="footnote">${parts.join(" · ")}</span>`;
}

function Sources({ sources, statement: { supported, locked } }) {
  const [shown, setShown] = useState(SOURCES_AT_ONCE);
  return html`
    ${locked && html`<p class="hint">${t("statement.lockedAbout")}</p>`}
    ${!locked && !supported && html`<p class="hint">${t("statement.unsupportedAbout")}</p>`}
    ${sources.slice(0, shown).map((source) => html`<${Source} key=${addressOf(source.conversation_id, source.seq)} ...${source} />`)}
    ${sources.length > shown &&
    html`<button type="button" class="link" onClick=${() => setShown(shown + SOURCES_AT_ONCE)}>${t("list.more")}</button>`}
    ${supported && !locked && html`<p class="hint">${t("statement.supportedAbout")}</p>`}
  `;
}

function Statement({ holder, statement, replaced, isNew, linked, editable }) {
  const { id, text, supported, locked } = statement;
  const sources = holder.sourcesOf(statement);
  const last = sources.at(-1);
  const draft = correctionOf(holder, id);
  const editing = draft.isOpen;
  const [open, setOpen] = useState(editing);
  const cited = sources.slice(0, SOURCES_IN_LINE).map(({ seq }) => `#${seq}`).join(" ");

  const editor = html`<${Correction} holder=${holder} id=${id} text=${text} onRevise=${revise} />`;
  const tools = html`<div class="statement-tools writes" hidden=${editing}>
    <button type="button" class="row-button" onClick=${() => draft.set({ kind: statement.kind })}><${Icon} shape=${Pencil} />${t("statement.correct")}</button>
    <button type="button" class="row-button" onClick=${pressed(() => revise(holder, { remove: [id] }))}>
      <${Icon} shape=${Trash2} />${t("action.remove")}
    </button>
  </div>`;

  return html`<li class="statement ${isNew ? "new" : ""}">
    <button type="button" aria-expanded=${open} onClick=${() => setOpen(!open)}>
      <span dir="auto">${text}</span>${" "}
      ${!linked && html`<span class="cited">${cited}${sources.length > SOURCES_IN_LINE && " …"}</span>${" "}`}
      ${locked && html`<span class="tag"><${Icon} shape=${Lock} />${t("statement.locked")}</span>`}
      ${!locked && !supported && html`<span class="tag warning"><${Icon} shape=${TriangleAlert} />${t("statement.unsupported")}</span>`}
      <${Dates} holder=${holder} statement=${statement} />
      ${replaced.map((old) => html`<span class="footnote">${t("statement.replaced")} <s dir="auto">${old.text}</s></span>`)}
    </button>
    ${linked && last && html`<a class="link" href=${addressOf(last.conversation_id, last.seq)}>${t("statement.source")}</a>`}
    ${open && html`<div class="statement-detail">
      ${editing && editor}
      <${Sources} sources=${sources} statement=${statement} />
      ${editable && tools}
    </div>`}
  </li>`;
}

/** `linked` puts a link in place of the sources' numbers, which say nothing outside their conversation. */
export function Statements({ holder, version: { statements: all, added = [], removed = [] }, linked, editable }) {
  const groups = ["standing", ...KINDS].map((kind) => {
    const statements = all.filter((statement) => (statement.standing ? "standing" : statement.kind) === kind);
    return statements.length > 0 && html`<div key=${kind} class="kind">
      <h4 class="label">${t(`kind.${kind}`)}</h4>
      <ul>
        ${statements.map(
          (statement) => html`<${Statement} key=${statement.id} holder=${holder} statement=${statement}
            replaced=${removed.filter(({ id }) => statement.replaces.includes(id))}
            isNew=${added.includes(statement.id)} linked=${linked} editable=${editable} />`,
        )}
      </ul>
    </div>`;
  });
  return html`<${StrayCorrections} holder=${holder} shown=${all} onRevise=${revise} />${groups}`;
}

export function NewStatement({ holder }) {
  const draft = draftsOf(holder).part("statement");
  const adding = draft.isOpen;
  const add = (text, { kind }) => revise(holder, { add: [{ kind: kind.value, text, sources: [] }] });
  return html`
    <button type="button" class="row-button writes" hidden=${adding} onClick=${draft.open}>
      <${Icon} shape=${Plus} />${t("statement.add")}
    </button>
    ${adding && html`<${Editor} draft=${draft} label=${t("statement.add")} hint=${t("statement.lockHint")} onSave=${add}>
      <select ...${draft.field("kind", "fact")} aria-label=${t("statement.kind")}>
        ${KINDS.map((kind) => html`<option value=${kind}>${t(`kind.${kind}`)}</option>`)}
      </select>
    <//>`}
  `;
}
