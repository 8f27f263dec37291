// Whether the server's model can answer, found out before anything has been typed.

import { api } from "../lib/api.js";
import { signal } from "../vendor/view.js";

/** The Error with which replies would fail. */
export const modelFault = signal(null);

export async function checkModel() {
  modelFault.value = (await api.post("model/check")).error;
}
