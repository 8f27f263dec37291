// Values that outlive a reload. A browser that blocks storage, or has none left, only loses that.

import { effect, signal } from "../vendor/view.js";

function shelf(area) {
  return {
    get(name) {
      try {
        return JSON.parse(window[area].getItem(`threadkeep.${name}`));
      } catch {
        return null;
      }
    },
    set(name, value) {
      try {
        if (value) window[area].setItem(`threadkeep.${name}`, JSON.stringify(value));
        else window[area].removeItem(`threadkeep.${name}`);
      } catch {
        // The value still holds until the page is closed.
      }
    },
  };
}

export const onDevice = shelf("localStorage");
export const inTab = shelf("sessionStorage");

/** A choice that is kept on this device. It is null until one is made. */
export function preference(name) {
  const choice = signal(onDevice.get(name));
  effect(() => onDevice.set(name, choice.value));
  return choice;
}
