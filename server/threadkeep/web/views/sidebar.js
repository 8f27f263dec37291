// The list of conversations, with search, the ways to people, import and the page's preferences.

import { accessKey, account, readOnly, signOut } from "../lib/access.js";
import { api } from "../lib/api.js";
import { Draft } from "../lib/drafts.js";
import { trapTab } from "../lib/focus.js";
import { useLoaded, usePages, useRetry } from "../lib/hooks.js";
import { keptInTab } from "../lib/kept.js";
import { CATALOGUES, chosenLanguage, language, t } from "../lib/language.js";
import { preference } from "../lib/storage.js";
import { rewrites } from "../state/erasing.js";
import { listing, loadMore, reloadList } from "../state/library.js";
import { ME, checkRemembered } from "../state/me.js";
import { pressed } from "../state/notices.js";
import { Outbox } from "../state/outbox.js";
import { OVERSIGHT, addressOf, addressOfPerson, listOpen, revealChat } from "../state/place.js";
import { LogOut, PanelLeft, Plus, ReceiptText, Search, Upload, UserRound, UsersRound, X } from "../vendor/icons.js";
import { effect, html, useEffect, useState } from "../vendor/view.js";
import { FileButton, Icon, IconButton, PagedList, Problem, Working, focusSoon } from "./controls.js";
import { ask } from "./dialog.js";
import { importFiles } from "./importing.js";
import { ConversationLink, HitLink } from "./rows.js";
import { RememberSwitch, knownAbout } from "./sharing.js";

const SEARCH_PAUSE_MS = 200;
const LONGEST_QUERY = 256;
const HITS_AT_ONCE = 30;
// The server has put the page's version in this address, so the browser keeps the file.
const ICON = document.querySelector("link[rel=icon]").href;

const search = new Draft("search", keptInTab);

const theme = preference("theme");
effect(() => {
  document.documentElement.dataset.theme = theme.value ?? "";
});

export function Wordmark() {
  return html`<p class="wordmark"><img src=${ICON} alt="" width="26" height="26" />threadkeep</p>`;
}

function askToSignOut() {
  const count = Outbox.all.flatMap(({ sends }) => sends).length;
  if (!count) return signOut();
  ask({ title: t("key.forget"), verb: t("key.forget"), danger: true, body: html`<p>${t("key.unsent", { count })}</p>`, onSubmit: signOut });
}

export function Preferences() {
  return html`<div class="preferences">
    <select aria-label=${t("preferences.language")} value=${language.value} onChange=${({ target }) => (chosenLanguage.value = target.value)}>
      ${Object.entries(CATALOGUES).map(([tag, strings]) => html`<option value=${tag} lang=${tag}>${strings.language}</option>`)}
    </select>
    <select aria-label=${t("preferences.theme")} value=${theme.value ?? ""} onChange=${({ target }) => (theme.value = target.value)}>
      <option value="">${t("theme.system")}</option>
      <option value="light">${t("theme.light")}</option>
      <option value="dark">${t("theme.dark")}</option>
    </select>
    ${accessKey.value && html`<${IconButton} icon=${LogOut} label=${t("key.forget")} onClick=${askToSignOut} />`}
  </div>`;
}

export const closeList = () => (listOpen.value = false);

/** Opens the list on a screen too narrow to keep it in view. */
export function ListButton() {
  function toggle() {
    listOpen.value = !listOpen.value;
    focusSoon("#close-list");
  }
  return html`<${IconButton} id="open-list" class="list-toggle" icon=${PanelLeft} label=${t("list.title")}
    aria-expanded=${listOpen.value} onClick=${toggle} />`;
}

function Rows() {
  const { data, has_more, error } = listing.value;
  useRetry(error, reloadList);
  if (!data) return html`<${Working} />`;
  return html`
    <ul>${data.map((each) => html`<li key=${each.id}><${ConversationLink} conversation=${each} /></li>`)}</ul>
    <${Problem} error=${error} onRetry=${reloadList} />
    ${!error && !data.length && html`<p class="hint empty">${t("list.empty")}</p>`}
    ${has_more && html`<button type="button" class="row-button" onClick=${pressed(loadMore)}>${t("list.more")}</button>`}
  `;
}

function Hits({ query }) {
  const find = (after) => api.get("search", { q: query, retired: true, limit: HITS_AT_ONCE, after });
  const pages = usePages(find, [query, rewrites.value], query);
  const row = (hit) => html`<${HitLink} hit=${hit} words=${query.split(/\s+/)} />`;
  return html`<${PagedList} pages=${pages} row=${row} empty=${t("list.noMatch")} />`;
}

function Finder() {
  const field = search.field("query");
  const typed = field.value;
  const [query, setQuery] = useState(typed.trim());
  useEffect(() => {
    const pause = setTimeout(setQuery, typed ? SEARCH_PAUSE_MS : 0, typed.trim());
    return () => clearTimeout(pause);
  }, [typed]);
  return html`
    <label class="search">
      <${Icon} shape=${Search} />
      <input type="search" aria-label=${t("list.search")} placeholder=${t("list.search")} maxlength=${LONGEST_QUERY} ...${field} />
    </label>
    <div class="rows">${query ? html`<${Hits} query=${query} />` : html`<${Rows} />`}</div>
  `;
}

/** Someone who uses the page alone is spared a list of one. */
function PeopleLinks() {
  const rows = listing.value.data;
  const users = useLoaded(() => rows && api.get("users", { limit: 2 }), [rewrites.value, Boolean(rows), rows?.[0]?.id]);
  const link = (user, icon, label) => html`<a class="row-button" href=${addressOfPerson(user)} onClick=${revealChat}><${Icon} shape=${icon} />${label}</a>`;
  return html`
    ${link(ME, UserRound, knownAbout(ME))}
    ${users.value?.data.some(({ user }) => user !== ME) && link(null, UsersRound, t("people.title"))}
  `;
}

function catchUp() {
  reloadList();
  // The list reports a server that cannot be reached.
  checkRemembered().catch(() => null);
}

export function Sidebar() {
  useEffect(catchUp, [rewrites.value]);
  useEffect(() => {
    addEventListener("focus", catchUp);
    return () => removeEventListener("focus", catchUp);
  }, []);

  // On a narrow screen it is a drawer, and acts as a dialog does. Escape in the search box first empties that.
  function drawerKeys(event) {
    if (!listOpen.peek()) return;
    if (event.key === "Escape" && !event.isComposing && !(event.target.type === "search" && event.target.value)) closeList();
    trapTab(event);
  }

  return html`<nav class="sidebar" tabindex="-1" aria-label=${t("list.title")} onKeyDown=${drawerKeys}>
    <button type="button" class="skip button writes" onClick=${() => (revealChat(), focusSoon("#message-box"))}>${t("list.skip")}</button>
    <div class="bar">
      <${Wordmark} />
      <${IconButton} id="close-list" class="list-toggle" icon=${X} label=${t("action.close")} onClick=${closeList} />
    </div>
    <a class="button new writes" href=${addressOf(null)} onClick=${revealChat}><${Icon} shape=${Plus} />${t("list.new")}</a>
    <${Finder} />
    <div class="sidebar-foot">
      <${RememberSwitch} />
      <${PeopleLinks} />
      <a class="row-button" href=${OVERSIGHT} onClick=${revealChat}><${Icon} shape=${ReceiptText} />${t("oversight.title")}</a>
      <${FileButton} class="row-button writes" multiple onFiles=${importFiles}><${Icon} shape=${Upload} />${t("import.button")}<//>
      <${Preferences} />
      ${accessKey.value && html`<p class="hint title" dir="auto">${t(readOnly.value ? "key.readingAs" : "key.signedInAs", account.value)}</p>`}
    </div>
  </nav>`;
}
