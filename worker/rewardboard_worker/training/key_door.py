"""A small planning task with an action mask, registered as rewardboard/KeyDoor-v0."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

Cell = tuple[int, int]
Observation = dict[str, NDArray[Any]]

ROWS, COLUMNS = 3, 5
WALLS = ((0, 3), (2, 3))
DOOR, DOORSTEP, TREASURE = (1, 3), (1, 2), (0, 4)
KEY_PLACES = ((0, 0), (0, 2), (2, 2))

MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))
TAKE, UNLOCK = 4, 5

STEP_COST, PROGRESS_REWARD, TREASURE_REWARD = 0.01, 0.1, 0.8
PIXELS = 48


class KeyDoor(gymnasium.Env[Any, Any]):
    """Fetch the key, unlock the door and reach the treasure.

    The agent starts anywhere in the left room, and the key lies at one `k`:

        k . k # T
        . . . D .
        . . k # .

    The actions are up, right, down, left, take and unlock. An illegal one raises, so a run that
    finishes has never taken one.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None) -> None:
        self.render_mode = render_mode
        self.action_space = spaces.Discrete(6)
        self.observation_space = spaces.Dict(
            obs=spaces.Box(0, 1, (ROWS * COLUMNS + len(KEY_PLACES) + 1,), np.float32),
            action_mask=spaces.Box(0, 1, (6,), np.int8),
        )
        self._agent: Cell = (0, 0)
        self._key: Cell | None = None
        self._locked = True

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        row, column, place = self.np_random.integers((ROWS, DOOR[1], len(KEY_PLACES))).tolist()
        self._agent, self._key, self._locked = (row, column), KEY_PLACES[place], True
        return self._observe(), {}

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if not self._legal()[action]:
            raise ValueError(
                f"Action {action} is illegal here. Obey the observation's action_mask."
            )
        if action == UNLOCK:
            self._locked = False
        elif action == TAKE:
            self._key = None
        else:
            self._agent = self._towards(MOVES[action])
        found = self._agent == TREASURE
        prize = TREASURE_REWARD if found else PROGRESS_REWARD * (int(action) in (TAKE, UNLOCK))
        return self._observe(), prize - STEP_COST, found, False, {}

    def render(self) -> Any:
        frame = np.full((ROWS * PIXELS, COLUMNS * PIXELS, 3), 235, np.uint8)
        squares: list[tuple[Cell | None, int, tuple[int, int, int]]] = [
            *((wall, 0, (70, 70, 80)) for wall in WALLS),
            (DOOR if self._locked else None, 4, (150, 90, 40)),
            (TREASURE, 6, (0, 158, 115)),
            (self._agent, 8, (0, 114, 178)),
            (self._key, 16, (230, 159, 0)),
        ]
        for cell, margin, colour in squares:
            if cell is not None:
                top, left, size = cell[0] * PIXELS, cell[1] * PIXELS, PIXELS - margin
                frame[top + margin : top + size, left + margin : left + size] = colour
        return frame

    def _towards(self, move: Cell) -> Cell:
        return self._agent[0] + move[0], self._agent[1] + move[1]

    def _is_open(self, cell: Cell) -> bool:
        inside = 0 <= cell[0] < ROWS and 0 <= cell[1] < COLUMNS
        return inside and cell not in WALLS and not (cell == DOOR and self._locked)

    def _legal(self) -> list[bool]:
        return [
            *(self._is_open(self._towards(move)) for move in MOVES),
            self._agent == self._key,
            self._agent == DOORSTEP and self._key is None and self._locked,
        ]

    def _observe(self) -> Observation:
        position = [self._agent == cell for cell in np.ndindex(ROWS, COLUMNS)]
        key = [self._key == place for place in KEY_PLACES]
        return {
            "obs": np.array([*position, *key, self._locked], np.float32),
            "action_mask": np.array(self._legal(), np.int8),
        }
