"""Logs with one tracker, in that tracker's own environment, and prints the timings as JSON.

    python logging_loop.py TRACKER FOLDER SCALARS CALLS

Each tracker is a generator that yields its `log(metrics, step)`, then makes everything readable
and yields again, and then counts the points that it finds.
"""

import json
import os
import random
import sys
import time


def rewardboard(folder, keys):
    import rewardboard as rb

    run = rb.init(project="benchmark")
    run.flush()
    yield run.log
    run.finish()
    yield
    yield sum(len(rb.Api().series(run.id, key)) for key in keys)


def tensorboard(folder, keys):
    """As torch's SummaryWriter does it, without that class's own overhead."""
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.compat.proto.summary_pb2 import Summary
    from tensorboard.summary.writer.event_file_writer import EventFileWriter

    def log(metrics, step):
        for key, value in metrics.items():
            summary = Summary(value=[Summary.Value(tag=key, simple_value=value)])
            writer.add_event(Event(wall_time=time.time(), step=step, summary=summary))

    writer = EventFileWriter(folder)
    yield log
    writer.close()
    yield
    events = EventAccumulator(folder, size_guidance={"scalars": 0}).Reload()
    yield sum(len(events.Scalars(key)) for key in keys)


def trackio(folder, keys):
    os.environ["TRACKIO_DIR"] = folder
    import trackio
    from trackio.sqlite_storage import SQLiteStorage

    run = trackio.init("benchmark", "run", embed=False, auto_log_gpu=False, auto_log_cpu=False)
    yield run.log
    trackio.finish()
    yield
    yield SQLiteStorage.get_log_count("benchmark", "run") * len(keys)


def mlflow(folder, keys, batch_size=1):
    from mlflow import MlflowClient
    from mlflow.entities import Metric

    def log(metrics, step):
        now = int(time.time() * 1000)
        batch.extend(Metric(key, value, now, step) for key, value in metrics.items())
        if len(batch) >= batch_size:
            client.log_batch(run, batch)
            batch.clear()

    client, batch = MlflowClient(f"sqlite:///{folder}/mlflow.db"), []
    run = client.create_run(client.create_experiment("benchmark", folder)).info.run_id
    yield log
    client.log_batch(run, batch)
    yield
    yield sum(len(client.get_metric_history(run, key)) for key in keys)


def mlflow_batched(folder, keys):
    return mlflow(folder, keys, batch_size=1000)


def main(tracker, folder, scalars, calls):
    keys = [f"train/metric_{number}" for number in range(scalars)]
    rows = [{key: random.random() for key in keys} for _ in range(calls)]
    stages = globals()[tracker](folder, keys)
    log = next(stages)
    started = time.perf_counter()
    for step, row in enumerate(rows):
        log(row, step)
    logged = time.perf_counter()
    next(stages)
    readable = time.perf_counter()
    if (found := next(stages)) != scalars * calls:
        sys.exit(f"{tracker} kept {found} of {scalars * calls} points")
    timings = {"call_us": (logged - started) / calls * 1e6, "rate": found / (readable - started)}
    print(f"\n{json.dumps(timings)}")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
