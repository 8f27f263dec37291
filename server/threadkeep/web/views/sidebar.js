// The list of conversations, with search, the ways to people, import and the page's preferences.

import { accessKey, forgetKey } from "../lib/access.js";
import { api } from "../lib/api.js";
import { useLoaded, usePages } from "../lib/hooks.js";
import { CATALOGUES, chosenLanguage, language, t } from "../lib/language.js";
import { preference } from "../lib/storage.js";
import { rewrites } from "../state/erasing.js";
import { listing, loadMore, reloadList } from "../state/library.js";
import { ME, checkRemembered } from "../state/me.js";
import { addressOf, addressOfPerson, listOpen, revealChat } from "../state/place.js";
import { LogOut, PanelLeft, Plus, Search, Upload, UserRound, UsersRound, X } from "../vendor/icons.js";
import { effect, html, useEffect, useState } from "../vendor/view.js";
import { FileButton, Icon, IconButton, PagedList, Problem, Working, focusSoon } from "./controls.js";
import { importFiles } from "./importing.js";
import { ConversationLink, HitLink } from "./rows.js";
import { RememberSwitch, knownAbout } from "./sharing.js";

const SEARCH_PAUSE_MS = 200;
const LONGEST_QUERY = 256;
const HITS_AT_ONCE = 30;

const theme = preference("theme");
effect(() => {
  document.documentElement.dataset.theme = theme.value ?? "";
});

export function Wordmark() {
  return html`<p class="wordmark"><img src="assets/icon.svg" alt="" width="26" height="26" />threadkeep</p>`;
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
    ${accessKey.value && html`<${IconButton} icon=${LogOut} label=${t("key.forget")} onClick=${forgetKey} />`}
  </div>`;
}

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
  if (!data) return html`<${Working} />`;
  return html`
    <ul>${data.map((each) => html`<li key=${each.id}><${ConversationLink} conversation=${each} /></li>`)}</ul>
    <${Problem} error=${error} onRetry=${reloadList} />
    ${!error && !data.length && html`<p class="hint empty">${t("list.empty")}</p>`}
    ${has_more && html`<button type="button" class="row-button" onClick=${loadMore}>${t("list.more")}</button>`}
  `;
}

function Hits({ query }) {
  const search = (after) => api.get("search", { q: query, retired: true, limit: HITS_AT_ONCE, after });
  const pages = usePages(search, [query, rewrites.value]);
  const row = (hit) => html`<${HitLink} hit=${hit} words=${query.split(/\s+/)} />`;
  return html`<${PagedList} pages=${pages} row=${row} empty=${t("list.noMatch")} />`;
}

function Finder() {
  const [typed, setTyped] = useState("");
  const [query, setQuery] = useState("");
  useEffect(() => {
    const pause = setTimeout(setQuery, typed ? SEARCH_PAUSE_MS : 0, typed.trim());
    return () => clearTimeout(pause);
  }, [typed]);
  return html`
    <label class="search">
      <${Icon} shape=${Search} />
      <input type="search" aria-label=${t("list.search")} placeholder=${t("list.search")} maxlength=${LONGEST_QUERY}
        onInput=${({ target }) => setTyped(target.value)} />
    </label>
    <div class="rows">${query ? html`<${Hits} query=${query} />` : html`<${Rows} />`}</div>
  `;
}

/** Someone who uses the page alone is spared a list of one. */
function PeopleLinks() {
  const users = useLoaded(() => api.get("users", { limit: 2 }), [rewrites.value, listing.value.data?.[0]?.id]);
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
    return () => {
      removeEventListener("focus", catchUp);
      listing.value = {};
    };
  }, []);

  function close() {
    listOpen.value = false;
    focusSoon("#open-list");
  }

  return html`<nav class="sidebar" aria-label=${t("list.title")}>
    <button type="button" class="skip button" onClick=${() => (revealChat(), focusSoon("#message-box"))}>${t("list.skip")}</button>
    <div class="bar">
      <${Wordmark} />
      <${IconButton} id="close-list" class="list-toggle" icon=${X} label=${t("action.close")} onClick=${close} />
    </div>
    <a class="button new" href=${addressOf(null)} onClick=${revealChat}><${Icon} shape=${Plus} />${t("list.new")}</a>
    <${Finder} />
    <div class="sidebar-foot">
      <${RememberSwitch} />
      <${PeopleLinks} />
      <${FileButton} class="row-button" multiple onFiles=${importFiles}><${Icon} shape=${Upload} />${t("import.button")}<//>
      <${Preferences} />
    </div>
  </nav>`;
}
