// The list of conversations, with search, import and the page's preferences.

import { accessKey, forgetKey } from "../lib/access.js";
import { CATALOGUES, ago, chosenLanguage, language, t } from "../lib/language.js";
import { preference } from "../lib/storage.js";
import { rewrites } from "../state/erasing.js";
import { listing, loadMore, query, reloadList } from "../state/library.js";
import { addressOf, listOpen, openId, revealChat } from "../state/place.js";
import { GitBranch, LogOut, PanelLeft, Plus, Search, Upload, X } from "../vendor/icons.js";
import { effect, html, useEffect } from "../vendor/view.js";
import { FileButton, Icon, IconButton, Problem, Working, focusSoon } from "./controls.js";
import { importFiles } from "./importing.js";

const SEARCH_PAUSE_MS = 200;

const theme = preference("theme");
effect(() => {
  document.documentElement.dataset.theme = theme.value ?? "";
});

export const titleOf = (conversation) => conversation.title || t("list.untitled");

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
    <ul>
      ${data.map(
        (conversation) => html`<li key=${conversation.id}>
          <a href=${addressOf(conversation.id)} aria-current=${conversation.id === openId.value && "page"} onClick=${revealChat}>
            <span class="title" dir="auto">${titleOf(conversation)}</span>
            <span class="hint">
              ${ago(conversation.updated_at)}
              ${conversation.forked_from && html`<${Icon} shape=${GitBranch} />${t("list.fork")}`}
            </span>
          </a>
        </li>`,
      )}
    </ul>
    <${Problem} error=${error} onRetry=${reloadList} />
    ${!error && !data.length && html`<p class="hint empty">${t(query.value.trim() ? "list.noMatch" : "list.empty")}</p>`}
    ${has_more && html`<button type="button" class="row-button" onClick=${loadMore}>${t("list.more")}</button>`}
  `;
}

export function Sidebar() {
  useEffect(() => {
    const pause = setTimeout(reloadList, query.value ? SEARCH_PAUSE_MS : 0);
    return () => clearTimeout(pause);
  }, [query.value, rewrites.value]);
  useEffect(() => {
    addEventListener("focus", reloadList);
    return () => {
      removeEventListener("focus", reloadList);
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
    <label class="search">
      <${Icon} shape=${Search} />
      <input type="search" aria-label=${t("list.search")} placeholder=${t("list.search")} value=${query.value}
        onInput=${({ target }) => (query.value = target.value)} />
    </label>
    <div class="rows"><${Rows} /></div>
    <div class="sidebar-foot">
      <${FileButton} class="row-button" multiple onFiles=${importFiles}><${Icon} shape=${Upload} />${t("import.button")}<//>
      <${Preferences} />
    </div>
  </nav>`;
}
