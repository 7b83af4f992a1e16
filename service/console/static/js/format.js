// Numbers and times as the pages show them. Times are in UTC, like the API's.

const MISSING = "–";

function numberFormat(options) {
  const format = new Intl.NumberFormat("en", options);
  return (value) => (value == null ? MISSING : format.format(value));
}

export const count = numberFormat({ maximumFractionDigits: 0 });
export const short = numberFormat({ maximumSignificantDigits: 3 });
export const decimal = numberFormat({ minimumFractionDigits: 3, maximumFractionDigits: 3 });
export const percent = numberFormat({ style: "percent", maximumFractionDigits: 1 });
export const signedPercent = numberFormat({ style: "percent", maximumFractionDigits: 1, signDisplay: "exceptZero" });
export const milliseconds = (value) => (value == null ? MISSING : `${short(value)} ms`);
export const moment = (time) => (time ? `${new Date(time).toISOString().slice(0, 16).replace("T", " ")} UTC` : MISSING);
export const fieldName = (name) => (name === "item_id" ? "item" : name);
export const itemName = (item) => item.title || item.item_id;
