"""When the site's workbench works: whenever the worker has no message waiting."""

import time

from lab.widgets.scheduler import PageScheduler, Work

_SAVING_SECONDS = 1.0


class WorkerScheduler(PageScheduler):
    """The worker asks for each unit, so a text doesn't wait while the page paints, or is hidden."""

    def __init__(self) -> None:
        super().__init__()
        self._chores: list[Work] = []
        self._chores_due = 0.0

    @property
    def awaiting_page(self) -> bool:
        return False

    def defer(self, chore: Work) -> None:
        self._chores.append(chore)

    def work(self) -> bool:
        """Do one unit, and any chores that are due. True if there is more to do."""
        self.page_asked()
        has_more = super().awaiting_page
        if not has_more or time.monotonic() >= self._chores_due:
            chores, self._chores = self._chores, []
            for chore in chores:
                chore()
            self._chores_due = time.monotonic() + _SAVING_SECONDS
        return has_more
