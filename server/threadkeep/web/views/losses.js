// What erasing a message takes with it, as the server traces it.

import { useLoaded } from "../lib/hooks.js";
import { t } from "../lib/language.js";
import { previewErasure } from "../state/erasing.js";
import { html } from "../vendor/view.js";
import { Problem, Working } from "./controls.js";

const COUNTED = ["summary_versions", "receipts", "reports", "profile_statements"];

function Listed({ preview, seq }) {
  const { messages, statements, refolds, title } = preview;
  const others = messages.filter((each) => each !== seq).map((each) => `#${each}`);
  const lines = [
    others.length > 0 && t("losses.messages", { seqs: others.join(" ") }),
    ...COUNTED.map((name) => preview[name] > 0 && t(`losses.${name}`, { count: preview[name] })),
    title && t("losses.title"),
  ].filter(Boolean);
  if (!lines.length && !statements.length) return html`<p>${t("losses.none")}</p>`;
  return html`
    <p>${t("losses.lead")}</p>
    <ul>
      ${lines.map((line) => html`<li>${line}</li>`)}
      ${statements.map(({ text }) => html`<li>${t("losses.statement")} <q dir="auto">${text}</q></li>`)}
    </ul>
    ${refolds && html`<p>${t("losses.refolds")}</p>`}
  `;
}

export function Losses({ id, seq }) {
  const { value: preview, error, reload } = useLoaded(() => previewErasure(id, seq), [id, seq]);
  if (error) return html`<${Problem} error=${error} onRetry=${reload} />`;
  return html`<div class="losses" aria-live="polite">${preview ? html`<${Listed} preview=${preview} seq=${seq} />` : html`<${Working} />`}</div>`;
}
