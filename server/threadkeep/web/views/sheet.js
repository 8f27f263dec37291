// The frame of a screen that is not a conversation.

import { html, useEffect } from "../vendor/view.js";
import { ListButton } from "./sidebar.js";

export function Sheet({ title, children }) {
  useEffect(() => void (document.title = `${title} · threadkeep`), [title]);
  return html`<main class="chat sheet">
    <header class="bar"><${ListButton} /><h1 class="title" id="statements-heading" tabindex="-1">${title}</h1></header>
    <div class="scroller"><div class="column stack">${children}</div></div>
  </main>`;
}
