"""A runner in a process of its own: `python -m tests.storage.runner PATH RUN STEPS [FILE_BYTES]`.

It records STEPS calls, says "ready", and ends the run when its input closes.
With FILE_BYTES, no file can grow past that size until the first write has failed.
"""

import asyncio
import random
import resource
import sys
from pathlib import Path

import storage.writer
from storage.database import StorageError
from tests.support.records import a_run, save_step


async def main(path, run_id, steps, file_bytes=None):
    run, usual = a_run(run_id, status="running"), resource.getrlimit(resource.RLIMIT_FSIZE)
    async with storage.writer.open_writer(Path(path)) as writer:
        if file_bytes:
            storage.writer.PATIENCE_SECONDS = 0
            resource.setrlimit(resource.RLIMIT_FSIZE, (int(file_bytes), usual[1]))
        for step in range(int(steps)):
            save_step(writer, run, page=f"{run_id} {step}", screenshot=random.Random(step).randbytes(20_000))
            try:
                await writer.flush()
            except StorageError as error:
                print(error, flush=True)
                resource.setrlimit(resource.RLIMIT_FSIZE, usual)
        print("ready", flush=True)
        await asyncio.to_thread(sys.stdin.read)
        run.status = "answered"
        writer.save(run)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
