// Values that outlive a reload. A browser that blocks storage only loses that.

import { effect, signal } from "../vendor/view.js";

const PREFIX = "threadkeep.";

function unlessBlocked(use, otherwise) {
  try {
    return use();
  } catch {
    return otherwise;
  }
}

function shelf(area) {
  return {
    get: (name) => unlessBlocked(() => JSON.parse(window[area].getItem(PREFIX + name)), null),
    /** Returns whether there was room. */
    set: (name, value) =>
      unlessBlocked(() => {
        if (value) window[area].setItem(PREFIX + name, JSON.stringify(value));
        else window[area].removeItem(PREFIX + name);
        return true;
      }, false),
    /** What follows `start` in each name that begins so. */
    under: (start) =>
      unlessBlocked(() => Object.keys(window[area]), [])
        .filter((key) => key.startsWith(PREFIX + start))
        .map((key) => key.slice(PREFIX.length + start.length)),
    /** Hears the name of each value that another tab changes. */
    watch: (hear) =>
      addEventListener("storage", ({ key, storageArea }) => storageArea === window[area] && key?.startsWith(PREFIX) && hear(key.slice(PREFIX.length))),
  };
}

export const onDevice = shelf("localStorage");
export const inTab = shelf("sessionStorage");

const finished = (request) => new Promise((onsuccess, onerror) => Object.assign(request, { onsuccess, onerror })).then(() => request.result);

let database;

async function inDatabase(use) {
  try {
    database ??= finished(Object.assign(indexedDB.open("threadkeep"), { onupgradeneeded: ({ target }) => target.result.createObjectStore("values") }));
    return await finished(use((await database).transaction("values", "readwrite").objectStore("values")));
  } catch {
    return null;
  }
}

/** For files, and text too long for a shelf. Each call gives null if it fails. */
export const inBulk = {
  get: (name) => inDatabase((values) => values.get(name)),
  set: (name, value) => inDatabase((values) => (value ? values.put(value, name) : values.delete(name))),
  clear: () => inDatabase((values) => values.clear()),
};

/** A choice that is kept on this device, whoever is signed in. It is null until one is made. */
export function preference(name) {
  const choice = signal(onDevice.get(name));
  effect(() => void onDevice.set(name, choice.value));
  return choice;
}
