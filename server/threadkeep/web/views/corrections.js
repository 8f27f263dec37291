// Corrections being typed. Each outlives its statement, which a fold may replace at any moment.

import { aboutPerson, inChat } from "../lib/drafts.js";
import { t } from "../lib/language.js";
import { html } from "../vendor/view.js";
import { Editor } from "./editor.js";

/** `holder` is a conversation's memory or a person's profile. */
export const draftsOf = ({ id, user }) => (id ? inChat(id) : aboutPerson(user));
export const correctionOf = (holder, id) => draftsOf(holder).part("correction", id);

/** It changes the latest version, whichever is on show: its statement, or the one that replaced that, or else it adds one. */
export function Correction({ holder, id, text, onRevise }) {
  const draft = correctionOf(holder, id);
  const { statements } = (holder.summary ?? holder.latest).value;
  const target = statements.find((each) => each.id === id) ?? statements.find(({ replaces }) => replaces.includes(id));
  const changed = target ? t("statement.changedTo", target) : t("statement.left");
  const save = (typed) => onRevise(holder, target ? { replace: [{ id: target.id, text: typed }] } : { add: [{ kind: draft.fields.kind, text: typed }] });
  return html`<${Editor} draft=${draft} text=${text} label=${t("statement.correct")} hint=${t("statement.lockHint")} onSave=${save}
    above=${target?.id !== id && html`<p class="banner" dir="auto">${changed}</p>`} />`;
}

/** Those whose statements are not among the ones on show. */
export function StrayCorrections({ holder, shown, onRevise }) {
  const stray = draftsOf(holder).part("correction").parts.filter(([id, { fields }]) => fields.text && !shown.some((each) => each.id === id));
  return stray.map(([id]) => html`<${Correction} key=${id} holder=${holder} id=${id} onRevise=${onRevise} />`);
}
