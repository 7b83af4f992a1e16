// Shows the page that the address names, as in `#playground?user=u1`.

import { call } from "./api.js";
import { fill } from "./dom.js";
import { askForKey, currentKey } from "./key.js";
import { isDark, toggleTheme } from "./theme.js";
import { failure } from "./widgets.js";

const PAGES = new Map([
  ["playground", "./playground/page.js"],
  ["placements", "./placements/page.js"],
  ["models", "./models/page.js"],
  ["traffic", "./traffic/page.js"],
  ["experiments", "./experiments/page.js"],
]);
const main = document.querySelector("main");
const keyButton = document.getElementById("key");
const themeButton = document.getElementById("theme");
const links = [...document.querySelectorAll("nav a")];

function pageOf(hash) {
  const [name] = hash.slice(1).split("?");
  return PAGES.has(name) ? name : "playground";
}

/** A page keeps its state in the address, so its link leads back to where it was left. */
function linkBackTo(address) {
  const { hash } = new URL(address);
  if (hash) links.find((link) => pageOf(link.hash) === pageOf(hash)).setAttribute("href", hash);
}

async function showPage() {
  const hash = location.hash;
  const name = pageOf(hash);
  for (const link of links) {
    link.ariaCurrent = pageOf(link.hash) === name ? "page" : null;
    if (link.ariaCurrent) document.title = `${link.textContent} · polyrec`;
  }
  try {
    const { render } = await import(PAGES.get(name));
    if (hash === location.hash) fill(main, render(new URLSearchParams(hash.split("?")[1])));
  } catch (error) {
    fill(
      main,
      failure(error, () => location.reload()),
    );
  }
}

async function labelKeyButton() {
  const { role, open } = await call("GET", "key").catch(() => ({}));
  const state = open ? "not needed" : role !== "none" ? role : currentKey() ? "wrong" : "not set";
  fill(keyButton, state ? `Key: ${state}` : "Key");
}

const labelThemeButton = () => fill(themeButton, isDark() ? "Light" : "Dark");

document.getElementById("skip").addEventListener("click", () => main.focus());
keyButton.addEventListener("click", async () => {
  if (await askForKey("The read key shows every page. Saving a placement needs the write key.")) showPage();
});
themeButton.addEventListener("click", toggleTheme);
addEventListener("themechange", labelThemeButton);
addEventListener("keychange", labelKeyButton);
document.querySelector("nav").addEventListener("click", () => linkBackTo(location.href));
addEventListener("hashchange", ({ oldURL }) => {
  linkBackTo(oldURL);
  showPage();
});
labelKeyButton();
labelThemeButton();
showPage();
