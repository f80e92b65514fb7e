import pymongo

from tests.support.databases import fresh_database
from tests.support.logs import import_runs, importer, stored
from tests.support.waiting import until


def epoch(index, reward, name="pong/0"):
    return {
        "run_name": name,
        "epoch_idx": index,
        "frames": 800 * index,
        "PMM:episode_rewards": reward,
    }


def test_the_collections_of_vel_become_runs_and_are_followed(server, project, tmp_path):
    url = fresh_database("mongo", tmp_path)
    with pymongo.MongoClient(url) as client:
        vel = client.get_default_database()
        vel.configs.insert_one({"run_name": "pong/0", "env": {"game": "Pong-v4"}, "seed": 3})
        vel.metrics.insert_many([epoch(1, 1.0), epoch(1, 9.0, "pong/1"), epoch(2, 2.0)])
        runs = import_runs(server, url, project)
        run = runs["pong/0"]
        assert (list(runs), run.source, run.status) == (["pong/0", "pong/1"], "vel", "finished")
        assert (run.env, run.seed, run.roles["return"]) == ("Pong-v4", 3, "PMM:episode_rewards")

        def shows(points, replaced=False):
            following.poll(following=True)
            return stored(server, run.id, "PMM:episode_rewards", replaced) == points

        with importer(server, url, project) as following:
            vel.metrics.insert_one(epoch(3, 3.0))
            until(lambda: shows([(800, 1), (1600, 2), (2400, 3)], replaced=True))
            vel.metrics.delete_many({"run_name": "pong/0"})
            vel.metrics.insert_one(epoch(1, 5.0))
            until(lambda: shows([(800, 5)]))
