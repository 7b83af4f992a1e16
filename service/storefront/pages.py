"""The storefront's back end. Like any shop's, it renders pages and signs customers in, and it asks for no list."""

import hmac
import secrets
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, NamedTuple
from urllib.parse import unquote

from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, FileSystemLoader
from pydantic import TypeAdapter, ValidationError

from polyrec.service.console.pages import CONTENT_SECURITY_POLICY, HEADERS, ConsoleFiles
from polyrec.service.http.call import ThisCall
from polyrec.service.http.errors import RequestError

STATIC = Path(__file__).parent / "static"
CUSTOMERS = ("u1", "u2", "u3")  # anyone may sign in as these, and as nobody else
BRAND_COLOURS = {"Alderby": "#d9634c", "Brightmoor": "#3f83c4", "Corvane": "#3d9478", "Dunmere": "#8a6bbd"}
OTHER_COLOUR = "#c9577f"
DRAWINGS = tomllib.loads((STATIC / "drawings.toml").read_text(encoding="utf-8"))
BASKET = TypeAdapter(list[str])

templates = Environment(loader=FileSystemLoader(STATIC / "templates"), autoescape=True)
templates.filters["money"] = "${:,.2f}".format
router = APIRouter(prefix="/shop", include_in_schema=False)


class Product(NamedTuple):
    item_id: str
    title: str
    category: str
    brand: str
    price: float


class Shop:
    """One request's view of the shop. The live catalogue stands in for the shop's own database."""

    def __init__(self, call: ThisCall, request: Request) -> None:
        self._settings = call.worker.settings
        self._catalogue = call.worker.models.loaded.live.catalogue
        self._cookies = request.cookies

    def find(self, item_ids: list[str]) -> list[Product]:
        rows = map(self._catalogue.row_of, item_ids)
        return [self._product(row) for row in rows if row >= 0]

    def product(self, item_id: str) -> Product:
        if not (found := self.find([item_id])):
            raise RequestError(404, "The shop has no product with this id.", "id")
        return found[0]

    def products(self) -> list[Product]:
        return sorted(map(self._product, range(self._catalogue.item_count)))

    def page(self, name: str, **values: Any) -> Response:
        nonce, key, secret = secrets.token_hex(), self._settings.public_key, self._settings.token_secret
        if secret and (customer := self._cookies.get("shop_customer", "")) in CUSTOMERS:
            token = hmac.new(secret.get_secret_value().strip().encode(), customer.encode(), "sha256").hexdigest()
            values |= {"customer": customer, "token": token}
        text = templates.get_template(f"{name}.html").render(
            values,
            nonce=nonce,
            public_key=key.get_secret_value() if key else "demo",  # a server without keys takes any
            consent={"yes": True, "no": False}.get(self._cookies.get("shop_consent", "")),
            customers=CUSTOMERS,
            basket=self._basket(),
            categories=dict.fromkeys(product.category for product in self.products() if product.category),
        )
        policy = CONTENT_SECURITY_POLICY.replace("script-src", f"script-src 'nonce-{nonce}'")
        return HTMLResponse(text, headers=HEADERS | {"Content-Security-Policy": policy, "Cache-Control": "no-store"})

    def _basket(self) -> list[Product]:
        with suppress(ValidationError):
            return self.find(BASKET.validate_json(unquote(self._cookies.get("shop_basket", ""))))
        return []

    def _product(self, row: int) -> Product:
        record, price = self._catalogue.record(row), 0.0
        with suppress(TypeError, ValueError):
            price = float(record.get("price", 0))
        title, category, brand = (str(record.get(name) or "") for name in ("title", "category", "brand"))
        return Product(record["item_id"], title or record["item_id"], category, brand, price)


async def _shop(call: ThisCall, request: Request) -> Shop:
    await call.worker.current_state(call.worker.models.loaded.live)
    return Shop(call, request)


ThisShop = Annotated[Shop, Depends(_shop)]


@router.get("")
async def entrance() -> Response:
    return RedirectResponse("shop/")


@router.get("/")
async def home(shop: ThisShop) -> Response:
    return shop.page("home")


@router.get("/category")
async def category(shop: ThisShop, name: str) -> Response:
    return shop.page("category", category=name, products=[each for each in shop.products() if each.category == name])


@router.get("/product")
async def product(shop: ThisShop, id: str) -> Response:
    shown = shop.product(id)
    return shop.page("product", product=shown, category=shown.category)


@router.get("/basket")
async def basket(shop: ThisShop) -> Response:
    return shop.page("basket")


@router.get("/thanks")
async def thanks(shop: ThisShop, order: str, id: Annotated[list[str], Query()]) -> Response:
    lines = [{"item_id": each.item_id, "value": each.price} for each in shop.find(id)]
    return shop.page("thanks", order=order, lines=lines)


@router.get("/picture")
async def picture(shop: ThisShop, id: str) -> Response:
    shown = shop.product(id)
    drawing = next((shapes for name, shapes in DRAWINGS.items() if shown.title.endswith(name)), DRAWINGS["Parcel"])
    colour = BRAND_COLOURS.get(shown.brand, OTHER_COLOUR)
    text = templates.get_template("picture.svg").render(drawing=drawing, colour=colour, is_pro=" Pro " in shown.title)
    return Response(text, media_type="image/svg+xml", headers={"Cache-Control": "max-age=3600"})


def add_storefront(app: FastAPI) -> None:
    app.include_router(router)
    app.mount("/shop/static", ConsoleFiles(directory=STATIC))
