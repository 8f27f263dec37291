// The messages of a prompt, as a receipt gives them: in OpenAI's shape.

import { t } from "../lib/language.js";
import { html } from "../vendor/view.js";
import { PlainText } from "./text.js";
import { Call, Result } from "./tools.js";

const callsIn = ({ tool_calls: calls = [] }) => calls.map((call) => ({ id: call.id, ...call.function }));

/** An image is named by its hash or its URL, and is not loaded. */
function partsOf(content) {
  const parts = Array.isArray(content) ? content : [{ text: content }];
  return parts.map(({ text, image_url: image }) =>
    image ? html`<p class="hint">${t("images.one")} <code>${image.url}</code></p>` : text && html`<${PlainText} text=${text} />`,
  );
}

export function PromptMessages({ messages }) {
  const calls = new Map(messages.flatMap(callsIn).map((call) => [call.id, call]));
  return messages.map(
    (message) => html`<div>
      <p class="label">${message.role}</p>
      ${message.role === "tool" ? html`<${Result} call=${calls.get(message.tool_call_id)} content=${message.content} />` : partsOf(message.content)}
      ${callsIn(message).map((call) => html`<${Call} call=${call} />`)}
    </div>`,
  );
}
