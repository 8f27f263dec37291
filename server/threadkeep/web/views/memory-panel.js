// The panel that shows what the model remembers, and why.

import { useAction } from "../lib/hooks.js";
import { t } from "../lib/language.js";
import { memoryOpen } from "../state/place.js";
import { X } from "../vendor/icons.js";
import { html } from "../vendor/view.js";
import { Budget, PARTS, countIn } from "./budget.js";
import { Chart } from "./chart.js";
import { IconButton, Problem, Switch, Working, focusSoon } from "./controls.js";
import { Documents } from "./documents.js";
import { Sharing } from "./sharing.js";
import { CompactButton, Summary } from "./summary.js";

const ALWAYS_LISTED = ["system", "summary", "recent"];

function NextPrompt({ memory }) {
  const receipt = memory.nextPrompt.value;
  const omitted = countIn(receipt.omitted ?? []);
  const parts = receipt.error ? [] : PARTS.filter((part) => ALWAYS_LISTED.includes(part) || (part !== "current" && receipt.tokens[part] > 0));
  return html`<section aria-labelledby="budget-heading">
    <header><h3 id="budget-heading">${t("memory.next")}</h3><span class="hint title">${receipt.model}</span></header>
    ${receipt.error
      ? html`<${Problem} error=${receipt.error} onRetry=${memory.refresh} />`
      : html`<${Budget} receipt=${receipt} parts=${parts} />`}
    ${omitted > 0 && html`<p class="banner">${t("memory.omitted", { count: omitted })}</p>`}
    <${Chart} receipts=${memory.receipts.value} named=${parts} />
    ${!memory.isShort && html`<${CompactButton} memory=${memory} />`}
  </section>`;
}

function MemoryTools({ memory }) {
  const flip = useAction(() => memory.configure({ memory_tools: !memory.hasTools }));
  return html`<section aria-labelledby="searching-heading">
    <header><h3 id="searching-heading">${t("searching.title")}</h3></header>
    <${Switch} checked=${memory.hasTools} aria-busy=${flip.busy} onClick=${flip.run}>${t("searching.switch")}<//>
    <p class="hint">${t("searching.about")}</p>
    <${Problem} error=${flip.error} />
  </section>`;
}

export function MemoryPanel({ thread }) {
  const { memory } = thread;
  const error = memory.error.value;
  function close() {
    memoryOpen.value = false;
    focusSoon("#open-memory");
  }
  return html`<aside class="memory" aria-labelledby="memory-heading">
    <header class="bar">
      <h2 id="memory-heading">${t("memory.title")}</h2>
      <${IconButton} id="close-memory" icon=${X} label=${t("memory.hide")} onClick=${close} />
    </header>
    <div class="scroller">
      <${Problem} error=${error} onRetry=${memory.refresh} />
      ${memory.conversation.value
        ? html`
            <${NextPrompt} memory=${memory} />
            <${Summary} memory=${memory} />
            <${MemoryTools} memory=${memory} />
            <${Sharing} memory=${memory} />
            <section aria-labelledby="documents-heading">
              <header><h3 id="documents-heading">${t("documents.title")}</h3></header>
              <${Documents} thread=${thread} />
            </section>
          `
        : !error && html`<${Working} />`}
    </div>
  </aside>`;
}
