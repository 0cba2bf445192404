"""The first part of a tap's job: the observer reads the request, and the recorder compares its prompt."""

from collections.abc import Callable

from proxy.cache.digesting import Arrival
from proxy.cache.fingerprints.scope import credential_of
from proxy.dialects.reuse.history import histories_of
from proxy.model import Steps
from proxy.observe.call import CallObserver
from proxy.observe.request import header_map
from proxy.pipeline.request_copy import Copying, RequestCopy
from proxy.pipeline.shared import Shared


class RequestWork:
    __slots__ = ("_after_comparing", "_observer", "_scoped_by_credential", "_shared")

    def __init__(self, observer: CallObserver, shared: Shared, scoped_by_credential: bool) -> None:
        self._observer = observer
        self._shared = shared
        self._scoped_by_credential = scoped_by_credential
        # While the prompt is compared in a job of its own, what the recorder must hear after it.
        self._after_comparing: list[Callable[[], None]] | None = None

    def run(self, request: RequestCopy, compares_apart: bool) -> Steps[None]:
        """With `compares_apart` it returns once the request is read, and the comparing goes on as a second job."""
        observer, head = self._observer, request.head
        headers, credential = header_map(head.headers), ""
        try:
            if self._scoped_by_credential:
                credential = credential_of(headers, head.query.decode("latin-1"))
            histories = histories_of(self._shared.layouts, observer.admission.route, credential)
            if request.state is Copying.NO_ROOM:
                observer.skip_request_body()
            lost = request.state in (Copying.UNDER_WAY, Copying.NO_ROOM)
            yield from observer.request(
                head.method,
                head.path.decode("latin-1"),
                headers,
                request.take_body(),
                lost=lost,
                histories=histories,
                take_room=request.take_room,
            )
        except Exception as error:
            observer.note_fault(error)
        comparing = self._compare_prompt(request, credential)
        if not compares_apart:
            yield from comparing
            return
        self._after_comparing = []
        # The first step takes the prompt from the observer, which may end before the next.
        next(comparing, None)
        if self._after_comparing is not None:
            self._shared.scheduler.add(comparing)

    def _compare_prompt(self, request: RequestCopy, credential: str) -> Steps[None]:
        observer, shared = self._observer, self._shared
        try:
            if not (shared.shedding.can_compare(request.size) and shared.recorder.can_compare()):
                observer.skip_prompt()
            elif prompt := (yield from observer.prompt()):
                call = observer.admission
                model = observer.parameters.model
                yield from shared.recorder.arrive(
                    Arrival(call.id, call.route, model, credential, prompt, call.started_at)
                )
        except Exception as error:
            observer.note_fault(error)
        finally:
            request.release()
        waiting, self._after_comparing = self._after_comparing or [], None
        for tell in waiting:
            tell()

    def once_compared(self, tell: Callable[[], None]) -> None:
        if self._after_comparing is None:
            tell()
        else:
            self._after_comparing.append(tell)
