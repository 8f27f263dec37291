// The panel that shows what the model remembers, and why.

import { t } from "../lib/language.js";
import { memoryOpen } from "../state/place.js";
import { X } from "../vendor/icons.js";
import { html } from "../vendor/view.js";
import { Budget, countIn } from "./budget.js";
import { Chart } from "./chart.js";
import { IconButton, Problem, Working, focusSoon } from "./controls.js";
import { Documents } from "./documents.js";
import { Sharing } from "./sharing.js";
import { CompactButton, Summary } from "./summary.js";

function NextPrompt({ memory }) {
  const receipt = memory.nextPrompt.value;
  const omitted = countIn(receipt.omitted ?? []);
  return html`<section aria-labelledby="budget-heading">
    <header><h3 id="budget-heading">${t("memory.next")}</h3><span class="hint title">${receipt.model}</span></header>
    ${receipt.error
      ? html`<${Problem} error=${receipt.error} onRetry=${memory.refresh} />`
      : html`<${Budget} receipt=${receipt} parts=${["system", "tools", "profile", "summary", "recent", ...(receipt.tokens.recalled ? ["recalled"] : []), "images"]} />`}
    ${omitted > 0 && html`<p class="banner">${t("memory.omitted", { count: omitted })}</p>`}
    <${Chart} receipts=${memory.receipts.value} />
    ${!memory.isShort && html`<${CompactButton} memory=${memory} />`}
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
