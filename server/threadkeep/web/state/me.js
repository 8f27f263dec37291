// The person who uses the page alone, and whether they are remembered across chats.

import { api, conversationPath, everyConversation } from "../lib/api.js";
import { kept } from "../lib/kept.js";
import { computed } from "../vendor/view.js";

/** Their `user`. It is the same in every browser, and each key's owner has their own. */
export const ME = "me";

/** The device keeps this only for the time in which they have no conversation to say it. */
export const remembered = computed(() => Boolean(kept.get("remembered")));

/** Their last active conversation has the say, so that every browser agrees. */
export async function checkRemembered() {
  const { data } = await api.get("conversations", { user: ME, limit: 1 });
  if (data.length) kept.set("remembered", data[0].settings.profile === "on");
}

/** What a new conversation starts with. */
export async function ownFields(isolated) {
  await checkRemembered();
  const settings = isolated ? { isolated } : {};
  return remembered.peek() ? { user: ME, settings: { ...settings, profile: "on" } } : { settings };
}

/** Conversations with no `user` are taken to be theirs, but are given to them only when they ask. */
export async function ownConversations() {
  return (await everyConversation()).filter(({ user }) => user === ME || user === null);
}

export const share = ({ id, settings }, profile) => api.patch(conversationPath(id), { user: ME, settings: { ...settings, profile } });

/** The last active one goes last, so that the switch does not move if the work is cut short. */
export async function setRemembered(on, conversations) {
  const profile = on ? "on" : "off";
  for (const conversation of conversations.toReversed()) {
    if (conversation.user === ME && conversation.settings.profile === profile) continue;
    await share(conversation, profile).catch((error) => {
      if (error.code !== "not_found") throw error;
    });
  }
  kept.set("remembered", on);
}
