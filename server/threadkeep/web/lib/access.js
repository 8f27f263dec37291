// Who is signed in. One load of the page serves one account, so nothing in memory can reach the next.

import { computed, signal } from "../vendor/view.js";
import { kept, keptInTab } from "./kept.js";
import { inBulk, inTab, onDevice } from "./storage.js";

// Each sign-out leaves a new mark on the device. A tab that was asleep or elsewhere finds it when it is back.
const SIGN_OUT = "signedOut";

const session = new AbortController();
let lastSignOut = onDevice.get(SIGN_OUT);
if (inTab.get(SIGN_OUT) !== lastSignOut) clearTab();

/** Aborts when the key is forgotten or refused. All work for the account stops on it, and no more can start. */
export const sessionEnd = session.signal;
export const accessKey = signal(inTab.get("key") ?? onDevice.get("key"));
/** `{owner, read_only}`, once the server has said. */
export const account = signal(null);
export const readOnly = computed(() => Boolean(account.value?.read_only));
/** Why the key form is on show: `needed`, `refused` or `signedOut`. */
export const locked = signal(null);

export async function openAccount(access) {
  await Promise.all([kept.open(access.owner), keptInTab.open(access.owner)]);
  account.value = access;
}

export function keepKey(key, { remember }) {
  inTab.set("key", remember ? null : key);
  if (remember) onDevice.set("key", key);
  if (sessionEnd.aborted) return location.reload();
  accessKey.value = key;
  locked.value = null;
}

/** For a key that the server no longer takes. Drafts and unsent messages wait for its owner's next one. */
export function loseKey() {
  if (locked.peek()) return;
  const key = accessKey.peek();
  for (const shelf of [inTab, onDevice]) if (shelf.get("key") === key) shelf.set("key", null);
  lock(key ? "refused" : "needed");
}

/** Leaves nothing of any account in this browser. */
export function signOut() {
  onDevice.set(SIGN_OUT, Date.now());
  onDevice.set("key", null);
  kept.wipe();
  inBulk.clear();
  followSignOut();
}

function followSignOut() {
  lastSignOut = onDevice.get(SIGN_OUT);
  lock("signedOut");
  clearTab();
  history.replaceState(null, "", "#/");
}

function clearTab() {
  for (const name of inTab.under("")) inTab.set(name, null);
  inTab.set(SIGN_OUT, lastSignOut);
}

function lock(why) {
  if (account.peek()) session.abort();
  kept.close();
  keptInTab.close();
  accessKey.value = null;
  locked.value = why;
  document.title = "threadkeep";
}

const checkSignOut = () => onDevice.get(SIGN_OUT) !== lastSignOut && followSignOut();
onDevice.watch(checkSignOut);
addEventListener("pageshow", checkSignOut);
