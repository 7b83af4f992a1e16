"""Random catalogue changes, events and requests. Ids and values come from small pools, so that they meet often."""

import random
from datetime import UTC, datetime, timedelta

from tests.guarantees.shop import shelf

KNOWN = [item_id for number in range(12) for item_id in shelf(number)[:4]]
NEW = ["007", "7", "NA", "a/b c", "x:1", "é=1", *(f"new{number}" for number in range(24))]
NEVER_PUT = ["ghost", "1e3"]
PLACEMENTS = ["*", "home", "similar"]
VALUES = {
    "category": ["Coffee", "Yoga", "Audio", "Kites", "Maps"],
    "brand": ["Alderby", "Corvane", "Upstart", "007", "7"],
    "colour": ["red", "green", "black"],
    "size": [1, 2, "2", 3],
    "group_id": ["g1", "g2", "g3", "g4", "7", "p0001"],
}


class Draws(random.Random):
    def some(self, draw, most):
        return [draw() for _ in range(self.randint(1, most))]

    def fields(self, chance, **draws):
        return {name: draw() for name, draw in draws.items() if self.random() < chance}

    def item_id(self):
        return self.choice(KNOWN + NEW + NEVER_PUT)

    def value(self, field):
        return self.choice(VALUES[field])

    def moment(self):
        """Hours away from the present and from any bound, so that no answer depends on the test's speed."""
        return (datetime.now(UTC) + timedelta(hours=self.choice([-100, -24, -24, 24, 100]))).isoformat()

    def patch(self):
        fields = self.fields(
            0.4,
            title=lambda: self.choice(['A "quoted" \\ title', "Espresso Beans", "茶"]),
            category=lambda: "|".join(self.sample(VALUES["category"], self.randint(1, 2))),
            brand=lambda: self.value("brand"),
            colour=lambda: self.choice([self.value("colour"), self.sample(VALUES["colour"], 2)]),
            size=lambda: self.value("size"),
            price=lambda: self.choice([5, 19.99, "30.5", "on request"]),
            group_id=lambda: self.value("group_id"),
        )
        fields |= self.fields(
            0.15, available=lambda: self.random() < 0.7, published_at=self.moment, expires_at=self.moment
        )
        cleared = {name: None for name in (*fields, "published_at", "expires_at") if self.random() < 0.15}
        return {"item_id": self.choice(KNOWN + NEW)} | fields | cleared

    def event(self):
        return {"item_id": self.item_id(), "type": self.choice(["view", "view", "cart", "purchase", "like", "dislike"])}

    def condition(self):
        field = self.choice([*VALUES, "price", "published_at", "item_id", "item_id", "absent"])
        if field == "price":
            return field, self.fields(
                0.6, gte=lambda: self.choice([5, 19.99, 90]), lt=lambda: self.choice([19.99, 200])
            )
        if field == "published_at":
            return field, {self.choice(["gt", "lte"]): "now-48h"}
        if field == "item_id":
            return field, self.some(self.item_id, 60)
        wanted = self.some(lambda: self.value(field if field in VALUES else "brand"), 4)
        return field, self.choice([wanted[0], wanted, {"in": wanted}, {"not": wanted}])

    def filter(self):
        return dict(self.some(self.condition, self.choice([1, 1, 2])))

    def boost(self):
        return {"filter": self.filter(), "by": self.choice([-50, 0.5, 50])}

    def pin(self):
        return {"item_id": self.item_id(), "position": self.randrange(12)}

    def rules(self):
        """Past, running and coming ones."""
        rules = []
        for number in range(self.randint(0, 4)):
            action, draw = self.choice(
                [("hide", self.filter), ("hide", self.filter), ("boost", self.boost), ("pin", self.pin)]
            )
            dates = dict(zip(("from", "until"), sorted([self.moment(), self.moment()]), strict=True))
            rules.append(
                {"name": f"rule {number}", action: draw()} | {k: v for k, v in dates.items() if self.random() < 0.4}
            )
        return rules

    def request(self, route, user_id):
        request = {"user_id": user_id, "n": self.choice([1, 3, 10, 10, 30, 100, 500])} | self.fields(
            0.7, filter=self.filter
        )
        request |= self.fields(
            0.3,
            boost=lambda: self.some(self.boost, self.choice([2, 6])),
            pin=lambda: self.some(self.pin, 5),
            placement=lambda: self.choice([*PLACEMENTS[1:], "never saved"]),
            explore=lambda: self.choice([0, 0.3, 1]),
            max_per=lambda: dict(self.some(lambda: (self.choice([*VALUES, "absent"]), self.randint(1, 3)), 2)),
            exclude=lambda: self.some(self.item_id, 20),
            include_seen=lambda: self.random() < 0.5,
            history=lambda: self.some(lambda: self.choice([self.item_id(), self.event()]), 8),
            attributes=lambda: {"age_group": self.choice(["25-34", "50+", "unheard of", 41, None])},
            novelty=self.random,
            fields=lambda: ["colour", "brand"],
            explain=lambda: True,
            **{"lambda": lambda: self.choice([0, 0, 0.3, 1000])},
        )
        request |= self.fields(0.1, only_seen=lambda: True, rules=self.rules)
        if route == "/similar":
            request |= self.fields(0.5, kind=lambda: self.choice(["alike", "together"]))
        if route == "/rank":
            del request["n"]
        if route in ("/similar", "/rank"):
            request["item_ids"] = self.some(self.item_id, 3 if route == "/similar" else 60)
        return request
