// The shop's own buttons. It keeps the basket, the customer and the privacy choice in cookies, which its server reads.

const basket = new Set(JSON.parse(document.body.dataset.basket));
const banner = document.getElementById("consent");

const setCookie = (name, value) => (document.cookie = `shop_${name}=${encodeURIComponent(value)}; samesite=strict`);
const saveBasket = () => setCookie("basket", JSON.stringify([...basket]));

function on(type, selector, act) {
  for (const element of document.querySelectorAll(selector)) element.addEventListener(type, () => act(element.value));
}

on("click", "#consent button", (answer) => {
  polyrec.push(["consent", answer === "yes"]);
  setCookie("consent", answer);
  banner.hidden = true;
});
on("click", "#choices", () => (banner.hidden = false));
on("change", "#customer", (id) => {
  setCookie("customer", id);
  if (!id) polyrec.push(["logout"]);
  location.reload();
});
on("click", "#add", (id) => {
  polyrec.push(["cart", id]);
  basket.add(id);
  saveBasket();
  location.assign("basket");
});
on("click", ".remove", (id) => {
  basket.delete(id);
  saveBasket();
  location.reload();
});
on("click", "#order", () => {
  const order = new URLSearchParams([["order", Date.now()], ...[...basket].map((id) => ["id", id])]);
  basket.clear();
  saveBasket();
  location.assign(`thanks?${order}`);
});
