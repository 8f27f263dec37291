// A conversation keeps only its filled prompt, so the page notes in its metadata what went into it.

// The API's limit is 16 KB.
const ROOM_BYTES = 15000;

export const isInterview = (template) => Boolean(template?.variables.includes("blind_spots"));

/** The `{name, variables}` that the page last gave it, if it did and they were short enough to note. */
export const templateOf = ({ metadata }) => (metadata.page_template?.variables ? metadata.page_template : null);

/** The fields that give a conversation a template. */
export function templateFields(template, variables, { page_template: _, ...metadata } = {}) {
  const noted = { ...metadata, page_template: { name: template, variables } };
  return { template, variables, metadata: new Blob([JSON.stringify(noted)]).size < ROOM_BYTES ? noted : metadata };
}
