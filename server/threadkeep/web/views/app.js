// The frame of the page: the list, the view that the address names, and what floats above.

import { account, locked, readOnly } from "../lib/access.js";
import { useLoaded } from "../lib/hooks.js";
import { t } from "../lib/language.js";
import { closeDialog, dialog, dismiss, notices } from "../state/notices.js";
import { listOpen, memoryOpen, place } from "../state/place.js";
import { startSession } from "../state/session.js";
import { X } from "../vendor/icons.js";
import { html, useLayoutEffect } from "../vendor/view.js";
import { Conversation } from "./conversation.js";
import { Explanation, IconButton, Problem } from "./controls.js";
import { DropTarget } from "./dropping.js";
import { KeyForm } from "./key-form.js";
import { Oversight } from "./oversight.js";
import { People, Person } from "./people.js";
import { Sidebar, closeList } from "./sidebar.js";
import { Welcome } from "./welcome.js";

function Notices() {
  return html`<div class="notices" role="status">
    ${notices.value.map(
      (notice) => html`<div key=${notice} class="notice ${notice.failed ? "failed" : ""}">
        <div>
          <${Explanation} ...${notice} />
          ${notice.link && html`<a class="link" href=${notice.link.href} onClick=${() => dismiss(notice)}>${notice.link.label}</a>`}
        </div>
        ${notice.stays && html`<${IconButton} icon=${X} label=${t("action.dismiss")} onClick=${() => dismiss(notice)} />`}
      </div>`,
    )}
  </div>`;
}

function viewOf({ id, people, user, oversight }) {
  if (id) return html`<${Conversation} key=${id} id=${id} />`;
  if (user) return html`<${Person} key=${user} user=${user} />`;
  if (oversight) return html`<${Oversight} />`;
  return people ? html`<${People} />` : html`<${Welcome} />`;
}

function Shell() {
  const { id } = place.value;
  useLayoutEffect(() => closeDialog, [place.value]);
  return html`<div class="pass" data-read-only=${readOnly.value}>
    <div class="shell" data-list=${listOpen.value} data-memory=${Boolean(id) && memoryOpen.value}>
      <${Sidebar} />
      ${listOpen.value && html`<div class="scrim" onClick=${closeList} />`}
      <div class="pass" inert=${listOpen.value}>${viewOf(place.value)}</div>
    </div>
    ${!readOnly.value && html`<${DropTarget} />`}
    <${Notices} />
    ${dialog.value}
  </div>`;
}

function Session() {
  const { error, reload } = useLoaded(startSession, []);
  if (account.value) return html`<${Shell} />`;
  return error && html`<main class="gate"><div><${Problem} error=${error} onRetry=${reload} /></div></main>`;
}

export const App = () => (locked.value ? html`<${KeyForm} />` : html`<${Session} />`);
