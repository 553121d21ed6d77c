"""Lets one call at a time record into a list.

Python code runs in the middle of a command: an argument's `__index__` or `__array__`, a finaliser, a signal handler,
another thread. If it could record, end the pass or submit, the command would finish in a state that it never checked.

`with turn:` brackets a call. Draws and dispatches do the same inline: `take(turn)`, and `turn.users = 0` afterwards.
"""

from __future__ import annotations

import cython

from pumice.errors import UsageError


class Turn:
    users: int  # -1 while a call records, or else how many submits are under way

    def __enter__(self) -> None:
        if self.users:
            self.refuse()
        self.users = -1

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self.users = 0

    def share(self) -> cython.int:
        """Counts a submit, of which any number may run together. The caller counts it off again."""
        if self.users < 0:
            self.refuse()
        self.users += 1
        return 0

    def refuse(self) -> cython.int:
        if self.users > 0:
            raise UsageError("This list is being submitted. Finish recording it first.")
        raise UsageError(
            "This list is in the middle of another call, on this thread or another. Give each thread its own list."
        )
