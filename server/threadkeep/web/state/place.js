// Where the person is: which conversation or person, and which side panes are open.

import { computed, signal } from "../vendor/view.js";

// shell.css has the same breakpoints.
const roomForList = matchMedia("(min-width: 72rem)");
const roomForTwoPanes = matchMedia("(min-width: 56rem)");

export const OVERSIGHT = "#/usage";

function readAddress() {
  const [path, query] = location.hash.split("?");
  if (path === OVERSIGHT) return { oversight: true };
  if (path === "#/people") return { people: true, user: new URLSearchParams(query).get("user") };
  const [, id, seq, reports, reportId] = path.match(/^#\/c\/([\w-]+)(?:\/(\d{1,9})|\/(reports)(?:\/([\w-]+))?)?$/) ?? [];
  return { id, seq: Number(seq), reports, reportId };
}

/**
 * `{id}` in a conversation, with `seq` while on the way to one of its messages, or `{reports, reportId}` among its
 * reports. `{people, user}` or `{oversight}` outside.
 */
export const place = signal(readAddress());
export const openId = computed(() => place.value.id ?? null);
export const listOpen = signal(false);
export const memoryOpen = signal(roomForTwoPanes.matches);

export const addressOf = (id, seq) => (id ? `#/c/${id}${seq ? `/${seq}` : ""}` : "#/");
export const addressOfReport = (id, reportId) => `#/c/${id}/reports${reportId ? `/${reportId}` : ""}`;
export const addressOfPerson = (user) => `#/people${user ? `?${new URLSearchParams({ user })}` : ""}`;

export function revealChat() {
  listOpen.value = false;
  if (!roomForTwoPanes.matches) memoryOpen.value = false;
}

export function goTo(id) {
  location.hash = addressOf(id);
}

/** For slow work that ends at an address. Gives the way to go there, which leaves someone who has moved on where they are. */
export function wayOn() {
  const here = () => JSON.stringify({ ...place.peek(), seq: null });
  const start = here();
  return (address) => void (here() === start && (location.hash = address));
}

/** Drops the message from the address, so that its link works again and a reload shows the newest. */
export function arrive() {
  history.replaceState(null, "", addressOf(openId.peek()));
  place.value = readAddress();
}

addEventListener("hashchange", () => {
  place.value = readAddress();
  revealChat();
});
roomForList.addEventListener("change", () => (listOpen.value = false));
roomForTwoPanes.addEventListener("change", ({ matches }) => (memoryOpen.value = matches));
