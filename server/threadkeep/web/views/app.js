// The frame of the page: the list, the view that the address names, and what floats above.

import { locked } from "../lib/access.js";
import { t } from "../lib/language.js";
import { closeDialog, dialog, dismiss, notices } from "../state/notices.js";
import { listOpen, memoryOpen, place } from "../state/place.js";
import { X } from "../vendor/icons.js";
import { html, useLayoutEffect } from "../vendor/view.js";
import { Conversation } from "./conversation.js";
import { IconButton } from "./controls.js";
import { DropTarget } from "./dropping.js";
import { KeyForm } from "./key-form.js";
import { People, Person } from "./people.js";
import { Sidebar } from "./sidebar.js";
import { Welcome } from "./welcome.js";

function Notices() {
  return html`<div class="notices" role="status">
    ${notices.value.map(
      (notice) => html`<div key=${notice} class="notice ${notice.failed ? "failed" : ""}">
        <div>
          <p>${notice.lead}</p>
          ${notice.detail && html`<p class="hint" lang="en">${notice.detail}</p>`}
        </div>
        ${notice.stays && html`<${IconButton} icon=${X} label=${t("action.dismiss")} onClick=${() => dismiss(notice)} />`}
      </div>`,
    )}
  </div>`;
}

function viewOf({ id, people, user }) {
  if (id) return html`<${Conversation} key=${id} id=${id} />`;
  if (user) return html`<${Person} key=${user} user=${user} />`;
  return people ? html`<${People} />` : html`<${Welcome} />`;
}

export function App() {
  const { id } = place.value;
  useLayoutEffect(() => closeDialog, [place.value, locked.value]);
  if (locked.value) return html`<${KeyForm} />`;
  return html`
    <div class="shell" data-list=${listOpen.value} data-memory=${Boolean(id) && memoryOpen.value}>
      <${Sidebar} />
      ${viewOf(place.value)}
    </div>
    <${DropTarget} />
    <${Notices} />
    ${dialog.value}
  `;
}
