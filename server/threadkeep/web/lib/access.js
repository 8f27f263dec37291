// The access key, and whether the server is asking for one.

import { signal } from "../vendor/view.js";
import { inTab, onDevice } from "./storage.js";

export const accessKey = signal(inTab.get("key") ?? onDevice.get("key"));
export const locked = signal(false);

export function keepKey(key, { remember }) {
  (remember ? onDevice : inTab).set("key", key);
  accessKey.value = key;
  locked.value = false;
}

export function forgetKey() {
  onDevice.set("key", null);
  inTab.set("key", null);
  accessKey.value = null;
  locked.value = true;
}
