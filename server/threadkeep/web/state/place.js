// Where the person is: which conversation, and which side panes are open.

import { signal } from "../vendor/view.js";

// shell.css has the same breakpoint.
const roomForTwoPanes = matchMedia("(min-width: 56rem)");

const idInAddress = () => location.hash.match(/^#\/c\/([\w-]+)$/)?.[1] ?? null;

export const openId = signal(idInAddress());
export const listOpen = signal(false);
export const memoryOpen = signal(roomForTwoPanes.matches);

export const addressOf = (id) => (id ? `#/c/${id}` : "#/");

export function revealChat() {
  listOpen.value = false;
  if (!roomForTwoPanes.matches) memoryOpen.value = false;
}

export function goTo(id) {
  location.hash = addressOf(id);
}

addEventListener("hashchange", () => {
  openId.value = idInAddress();
  revealChat();
});
roomForTwoPanes.addEventListener("change", ({ matches }) => (memoryOpen.value = matches));
