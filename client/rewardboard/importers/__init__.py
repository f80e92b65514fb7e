"""Brings the logs of other libraries into Rewardboard, once or as they grow.

`discovery` finds the runs under a path, `readers` turn their files into points, and a `feed`
logs those that the `ledger` says the server lacks. `session.Importer` drives them.
"""
