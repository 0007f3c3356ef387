"""Messages through Apprise. An address may hold a secret, so the log calls it by its number."""

import itertools
import logging
import threading
from functools import partial

from vadjax.core.errors import InputError
from vadjax.core.outbox import Outbox

log = logging.getLogger(__name__)

HELD_MESSAGES = 100
RETRY_SECONDS = (2.0, 120.0)  # The first and the longest wait.


class Notifier:
    """Sends to one address, in order. A message is tried until newer ones crowd it out.

    Attributes:
        failing: Whether the last try failed.
    """

    def __init__(self, address: str, number: int, stop: threading.Event) -> None:
        try:
            import apprise
        except ImportError:
            raise InputError("notify needs Apprise: pip install 'vadjax[notify]'") from None
        logging.getLogger("apprise").disabled = True
        self.name, self._stop, self.failing = f"notify address {number}", stop, False
        self._service = apprise.Apprise(asset=apprise.AppriseAsset(app_id="vadjax"))
        if not self._service.add(address):
            raise InputError(f"{self.name} is not one that Apprise knows, or lacks a part")
        self.outbox = Outbox(HELD_MESSAGES)

    def send(self, title: str, body: str, picture: bytes | None) -> None:
        self.outbox.put(partial(self._deliver, title, body, picture))

    def _deliver(self, title: str, body: str, picture: bytes | None) -> None:
        for tries in itertools.count():
            # It may be the picture that the service refuses.
            if self._try(title, body, picture if tries % 4 < 3 else None):
                if self.failing:
                    log.info("%s works again", self.name)
                if lost := self.outbox.dropped:
                    log.warning("%s has missed %d messages; see the report", self.name, lost)
                self.failing, self.outbox.dropped = False, 0
                return
            if not self.failing:
                log.warning("%s cannot be reached, or refuses; trying again", self.name)
            self.failing = True
            first, longest = RETRY_SECONDS
            if self._stop.wait(min(first * 2 ** min(tries, 16), longest)) or self.outbox.full:
                self.outbox.dropped += 1
                return

    def _try(self, title: str, body: str, picture: bytes | None) -> bool:
        from apprise.attachment.memory import AttachMemory

        attach = picture and AttachMemory(content=picture, name="event.jpg", mimetype="image/jpeg")
        return bool(self._service.notify(body, title, body_format="text", attach=attach or None))
