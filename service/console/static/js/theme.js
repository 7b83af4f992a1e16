// Light or dark: the system's choice until the visitor makes their own.

const STORED = "polyrec.theme";
const system = matchMedia("(prefers-color-scheme: dark)");
const SERIES = 8;

export const isDark = () => (localStorage.getItem(STORED) ?? (system.matches ? "dark" : "light")) === "dark";

export function toggleTheme() {
  localStorage.setItem(STORED, isDark() ? "light" : "dark");
  apply();
}

/** The CSS colour of the nth interest, variant or line. */
export const series = (number) => `var(--series-${number % SERIES})`;

function apply() {
  document.documentElement.className = isDark() ? "dark-mode" : "light-mode";
  dispatchEvent(new Event("themechange"));
}

system.addEventListener("change", apply);
apply();
