// Calls to the public REST API. Addresses are relative, so the console also works under a proxy's prefix.

import { askForKey, currentKey } from "./key.js";

const TIMEOUT_MS = 30_000;

export class ApiError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export function address(path, query = {}) {
  const url = new URL(path, document.baseURI);
  url.search = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null && value !== ""));
  return url.href;
}

/** Asks for a key when one is missing or too weak. An `optional` request is not worth asking for a stronger one. */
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
    const reply = await response.json().catch(() => null);
    const message = reply?.error?.message ?? `The server answered with status ${response.status}.`;
    const needsKey = response.status === 401 || (response.status === 403 && key && !optional);
    if (!needsKey || (key === currentKey() && !(await askForKey(message))))
      throw new ApiError(message, response.status);
  }
}

export const call = async (...request) => (await send(...request)).json();
