// Shows the page that the address names, as in `#playground?user=u1`.

import { fill } from "./dom.js";
import { askForKey } from "./key.js";
import { isDark, toggleTheme } from "./theme.js";
import { failure } from "./widgets.js";

const PAGES = new Map([
  ["playground", "./playground/page.js"],
  ["models", "./models/page.js"],
  ["traffic", "./traffic/page.js"],
  ["experiments", "./experiments/page.js"],
]);
const main = document.querySelector("main");
const themeButton = document.getElementById("theme");

async function showPage() {
  const hash = location.hash;
  const [wanted, query] = hash.slice(1).split("?");
  const name = PAGES.has(wanted) ? wanted : "playground";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
    if (link.ariaCurrent) document.title = `${link.textContent} · polyrec`;
  }
  try {
    const { render } = await import(PAGES.get(name));
    if (hash === location.hash) fill(main, render(new URLSearchParams(query)));
  } catch (error) {
    fill(
      main,
      failure(error, () => location.reload()),
    );
  }
}

const labelThemeButton = () => fill(themeButton, isDark() ? "Light" : "Dark");

document.getElementById("skip").addEventListener("click", () => main.focus());
document.getElementById("key").addEventListener("click", async () => {
  if (await askForKey("Needed if the server was started with a read, write or admin key.")) showPage();
});
themeButton.addEventListener("click", toggleTheme);
addEventListener("themechange", labelThemeButton);
addEventListener("hashchange", showPage);
labelThemeButton();
showPage();
