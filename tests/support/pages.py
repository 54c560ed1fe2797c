"""Read the data that a page embeds for its browser of items."""

import json
import re


def read_held(html):
    """The data of the page's browser, with each item of each run put together from its parts. None if it has none."""
    if not (found := re.search(r'<script type="application/json" id="held">(.*?)</script>', html, re.DOTALL)):
        return None
    held = json.loads(found[1])
    parts, items = held["parts"], []
    for run, at, *places in held["items"]:
        item = {name: value for place in places for name, value in parts[place].items()}
        texts = {name: "\n\n".join(parts[place] for place in item[name]) for name in ("system", "prompt")}
        items.append({"run": run, "at": at, **item, **texts})
    return held | {"items": items}
