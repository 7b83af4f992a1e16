PHONE = {"width": 375, "height": 700}


def cells_out_of_view(page, table):
    """The text of each cell that lies past the screen's right edge."""
    cells = page.get_by_role("table", name=table).locator("tbody td, tbody th")
    cells.first.wait_for()
    return cells.evaluate_all(
        "(cells) => cells.filter((cell) => cell.getBoundingClientRect().right > innerWidth).map((c) => c.textContent)"
    )
