// Prompt tokens turn by turn against the budget, with a mark wherever the summary changed.

import { number, t } from "../lib/language.js";
import { html } from "../vendor/view.js";
import { PARTS } from "./budget.js";

const WIDTH = 320;
const HEIGHT = 84;
const TOP = 18;
const MARK_ROOM = 12;
const FEWEST_COLUMNS = 24;

/** `named` are the parts whose colours are explained beside it already. */
export function Chart({ receipts, named }) {
  if (!receipts.length) return html`<p class="hint">${t("chart.empty")}</p>`;
  const ceiling = Math.max(...receipts.map(({ budget }) => budget));
  const step = WIDTH / Math.max(receipts.length, FEWEST_COLUMNS);
  const height = (tokens) => ((HEIGHT - TOP) * tokens) / ceiling;
  const folded = (index) => index > 0 && receipts[index].summary_version !== receipts[index - 1].summary_version;
  const budgetLine = receipts.map(({ budget }, index) => `${index ? "V" : "M0 "}${HEIGHT - height(budget)}H${(index + 1) * step}`);
  const unnamed = PARTS.filter((part) => !named.includes(part) && receipts.some(({ tokens }) => tokens[part] > 0));
  const description = t("chart.description", {
    count: receipts.length,
    peak: number(Math.max(...receipts.map(({ tokens }) => tokens.total))),
    budget: number(ceiling),
  });

  function column({ seq, tokens }, index) {
    const parts = PARTS.filter((part) => tokens[part] > 0);
    let stacked = 0;
    const bar = (part) =>
      html`<rect class="part-${part}" x=${index * step} width=${step * 0.72} y=${HEIGHT - height((stacked += tokens[part]))} height=${height(tokens[part])} />`;
    return html`<g key=${seq}>
      <title>${[t("chart.turn", { seq, count: tokens.total }), ...parts.map((part) => `${t(`part.${part}`)} ${number(tokens[part])}`)].join("\n")}</title>
      ${parts.map(bar)}
      ${folded(index) && html`<path class="fold" d="M${(index + 0.36) * step} ${HEIGHT + 4}l4 7h-8z" />`}
    </g>`;
  }

  return html`<figure class="chart">
    <svg viewBox="0 0 ${WIDTH} ${HEIGHT + MARK_ROOM}" role="img" aria-label=${description}>
      <text x=${WIDTH} y=${TOP - 6} text-anchor="end">${t("chart.budget", { count: receipts.at(-1).budget })}</text>
      <path class="limit" d="${budgetLine.join("")}H${WIDTH}" />
      <path class="floor" d="M0 ${HEIGHT}H${WIDTH}" />
      ${receipts.map(column)}
    </svg>
    <figcaption class="hint">
      <span>${t("chart.turns", { count: receipts.length })}</span>
      <span class="keys">
        ${unnamed.map((part) => html`<span class="part-key part-${part}">${t(part === "current" ? "chart.current" : `part.${part}`)}</span>`)}
        <span class="fold-key">${t("chart.fold")}</span>
      </span>
    </figcaption>
  </figure>`;
}
