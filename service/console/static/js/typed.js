// Values that people type into fields.

export const commaList = (text) =>
  text
    .split(",")
    .map((part) => part.trim())
    .filter(Boolean);

/** The JSON object that was typed into the field with this label. */
export function typedObject(text, label) {
  try {
    const value = JSON.parse(text.trim() || "{}");
    if (Object.prototype.toString.call(value) === "[object Object]") return value;
  } catch {
    // The message below serves for broken JSON too.
  }
  throw new Error(`${label} must be a JSON object, such as {"filter": {"price": {"lte": 50}}}.`);
}
