// A bar of how one prompt spends its token budget.

import { number, t } from "../lib/language.js";
import { html } from "../vendor/view.js";

export const PARTS = ["system", "tools", "profile", "summary", "recent", "recalled", "current", "images"];
// Most prompts have none of these, and need no line that says so.
const OCCASIONAL = ["tools", "profile", "images"];

export const countIn = (ranges) => ranges.reduce((sum, [first, last]) => sum + last - first + 1, 0);

export function Budget({ receipt: { tokens, budget }, parts = PARTS }) {
  const share = (part) => ({ width: `${(100 * tokens[part]) / budget}%` });
  const listed = parts.filter((part) => !OCCASIONAL.includes(part) || tokens[part] > 0);
  return html`<div class="budget">
    <p><strong>${number(tokens.total)}</strong>${t("budget.of", { count: budget })}</p>
    <div class="budget-bar" aria-hidden="true">
      ${PARTS.map((part) => tokens[part] > 0 && html`<span class="part-${part}" style=${share(part)} />`)}
    </div>
    <dl>
      ${listed.map((part) => html`<div class="part-${part}"><dt>${t(`part.${part}`)}</dt><dd>${number(tokens[part])}</dd></div>`)}
      <div class="part-free"><dt>${t("part.free")}</dt><dd>${number(budget - tokens.total)}</dd></div>
    </dl>
  </div>`;
}
