// Calls to tools and their results, folded away. What a tool was given or gave is only ever text.

import { t } from "../lib/language.js";
import { Wrench } from "../vendor/icons.js";
import { html, useState } from "../vendor/view.js";
import { Icon } from "./controls.js";
import { PlainText } from "./text.js";

/** What it holds is drawn only while it is open, since a loop can leave hundreds of these. */
export function Folded({ title, failed, text, children }) {
  const [open, setOpen] = useState(false);
  return html`<details class="folded" onToggle=${({ target }) => setOpen(target.open)}>
    <summary><${Icon} shape=${Wrench} />${title}${failed && html`<span class="tag warning">${t("tools.failed")}</span>`}</summary>
    ${open && html`<div>${text ? html`<${PlainText} text=${text} />` : html`<p class="hint">${t("receipt.nothing")}</p>`}${children}</div>`}
  </details>`;
}

export const Call = ({ call }) => html`<${Folded} title=${t("tools.call", call)} text=${call.arguments} />`;

/** `call` is missing if it is further back than what has been loaded. */
export function Result({ call, content, failed }) {
  return html`<${Folded} title=${call ? t("tools.resultOf", call) : t("tools.result")} text=${content} failed=${failed} />`;
}
