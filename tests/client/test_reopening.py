import rewardboard as rb
from tests.support.server import run_script


def test_arrays_without_steps_go_on_from_where_the_run_was_reopened_or_resumed(tracking, project):
    with rb.init(project) as run:
        run.log_array("reward", [1, 1, 1])
    with rb.init(id=run.id) as run:
        run.log_array("reward", [2, 2])
        run.resume(3)
        run.log_array("reward", [3, 3])
    with rb.init(id=run.id, resume_from=4) as run:
        run.log_array("reward", [4])

    series = tracking.api.series(run.id, "reward")
    assert series.steps.tolist() == [0, 1, 2, 3, 4, 5]
    assert series.values.tolist() == [1, 1, 1, 2, 3, 4]


def test_a_run_left_open_in_a_child_process_ends_as_that_process_did(server, project):
    code = f"""
        import multiprocessing

        def train(divisor):
            rb.init({project!r}, str(divisor)).log(dict(loss=1 / divisor))

        for divisor in (0, 1):
            child = multiprocessing.get_context("fork").Process(target=train, args=[divisor])
            child.start()
            child.join()
    """
    run_script(code, server.env)

    statuses = {run.name: run.status for run in server.api.runs(project)}
    assert statuses == {"0": "failed", "1": "finished"}
