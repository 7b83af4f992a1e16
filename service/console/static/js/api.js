// Calls to the public REST API. Addresses are relative, so the console also works under a proxy's prefix.

import { askForKey, currentKey, refusal } from "./key.js";

const TIMEOUT_MS = 30_000;

export class ApiError extends Error {
  constructor(message, status, field) {
    super(message);
    this.status = status;
    this.field = field;
  }
}

export function address(path, query = {}) {
  const url = new URL(path, document.baseURI);
  url.search = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null && value !== ""));
  return url.href;
}

/** Asks for a key when one is missing or too weak. An `optional` request is not worth asking for. */
export async function send(method, path, { query, body, optional = false } = {}) {
  for (;;) {
    const key = currentKey();
    const response = await fetch(address(path, query), {
      method,
      headers: { ...(key && { Authorization: `Bearer ${key}` }), ...(body && { "Content-Type": "application/json" }) },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(TIMEOUT_MS),
    }).catch(() => {
      throw new ApiError("The server did not answer. Check that polyrec serve is running.", 0);
    });
    if (response.ok) return response;
    const { status } = response;
    const { message, field, needs } = (await response.json().catch(() => null))?.error ?? {};
    const text = needs ? refusal(status, key, needs) : (message ?? `The server answered with status ${status}.`);
    const hasNewKey = needs && (key !== currentKey() || (!optional && (await askForKey(text))));
    if (!hasNewKey) throw new ApiError(text, status, field);
  }
}

export const call = async (...request) => (await send(...request)).json();
