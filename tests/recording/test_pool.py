import asyncio
import gc
import subprocess
import sys
from types import SimpleNamespace

from skipbench.recording import pool

NOTEBOOK = """
import asyncio, os, signal
from skipbench.recording.pool import run_to_end

async def work():
    await asyncio.sleep(0.1)
    os.kill(os.getpid(), signal.SIGINT)
    try:
        await asyncio.sleep(60)
    except asyncio.CancelledError:
        print("stopped")
        raise

async def cell():
    try:
        run_to_end(work())
    except KeyboardInterrupt:
        print("interrupted")

signal.signal(signal.SIGINT, signal.default_int_handler)
asyncio.new_event_loop().run_until_complete(cell())
"""


def test_an_interrupt_in_a_notebook_stops_the_work():
    done = subprocess.run([sys.executable, "-c", NOTEBOOK], capture_output=True, text=True)
    assert done.stdout.split() == ["stopped", "interrupted"]


def test_the_time_left_allows_for_the_tasks_under_way(monkeypatch):
    minute, logged = 0, []
    monkeypatch.setattr(pool, "time", SimpleNamespace(monotonic=lambda: 60 * minute))
    monkeypatch.setattr(pool, "note", lambda line: logged.append((minute, line)))

    async def work(number):
        end = minute + 8 + number % 5
        while minute < end:
            await asyncio.sleep(0)

    async def run():
        nonlocal minute
        working = asyncio.ensure_future(pool.work_through("recording", range(500), work, workers=128))
        while not working.done():
            for _ in range(5):
                await asyncio.sleep(0)
            minute += 1

    asyncio.run(run())
    assert logged[0] == (8, "recording 1/500 tasks")
    estimates = [(at, int(line.split()[-3])) for at, line in logged if line.endswith("min left")]
    assert len(estimates) > 10
    # Right to within the length of one task.
    assert max(abs(at + left - minute) for at, left in estimates) < 10


def test_the_collector_is_held_back_only_while_the_work_lasts():
    before, during = gc.get_threshold(), []

    async def work(item):
        during.append(gc.get_threshold()[0])

    asyncio.run(pool.work_through("working", [1], work, workers=1))
    assert during[0] > before[0] and gc.get_threshold() == before
