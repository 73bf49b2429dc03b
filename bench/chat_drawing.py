"""Does a long run slow the chat? Run `python bench/chat_drawing.py` from the checkout.

It times the drawing of each event late in a 500-step run, beside the same early in the run.
"""

import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from agentnb.ui.render.header import header
from agentnb.ui.render.transcript import Transcript
from agentnb.ui.report import report_page
from agentnb.ui.widget.feed import Feed
from tests.ui.widget.samples import verified_run

events = verified_run(500)
feed, transcript = Feed(undo=print), Transcript()
early, late = [], []
for event in events:
    began = time.perf_counter()
    transcript.add(event)
    header(transcript.progress)
    feed.draw(transcript, busy=True)
    if event.step <= 50 or event.step > 450:
        (early if event.step <= 50 else late).append(time.perf_counter() - began)

first, last = statistics.median(early), statistics.median(late)
print(f"a frame in steps 1-50:    {first * 1000:.2f} ms")
print(f"a frame in steps 451-500: {last * 1000:.2f} ms ({last / first:.1f} times as long)")
began = time.perf_counter()
size = len(report_page(events))
print(f"the report of 500 steps:  {time.perf_counter() - began:.2f} s, {size / 1e6:.1f} MB")
