"""Reading a report back, without a browser."""

import html
import re


def cells(page, section):
    """The text of each cell, row by row, in a section's table."""
    text = re.search(f'<section id="{section}">.*?</section>', page.read_text("utf-8"), re.S)[0]
    return [
        [
            html.unescape(re.sub("<.*?>", "", cell))
            for cell in re.findall("<t[dh].*?>(.*?)</t[dh]>", row, re.S)
        ]
        for row in re.findall("<tr>(.*?)</tr>", text, re.S)
    ]
