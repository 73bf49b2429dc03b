"""A request that is under way, for one or more samples of a prompt."""

from collections import deque
from collections.abc import Generator

from agentnb.cancel import CancelToken
from agentnb.events import Countdown
from agentnb.models.completions import Chunk, chunks_in
from agentnb.models.protocol import Prompt
from agentnb.models.server import Answer


class Batch:
    """Samples that the server writes side by side, from one reading of their prompt.

    They arrive mixed in one stream. Each is taken in turn, and the others are kept meanwhile.
    """

    def __init__(self, prompt: Prompt, cancel: CancelToken, answer: Answer, samples: int) -> None:
        self.prompt, self.cancel = prompt, cancel
        self._answer, self._chunks = answer, chunks_in(answer)
        self._untaken: dict[int, deque[Chunk]] = {index: deque() for index in range(samples)}

    def __len__(self) -> int:
        return len(self._untaken)

    @property
    def is_begun(self) -> bool:
        """Whether its first sample has been taken."""
        return 0 not in self._untaken

    def take(self) -> Generator[Chunk | Countdown, None, None]:
        """The chunks of the next sample. The request ends with the last one that is taken."""
        index = min(self._untaken)
        try:
            while (chunk := self._next(index)) is not None:
                yield chunk
                if isinstance(chunk, Chunk) and chunk.is_last:
                    break
        except GeneratorExit:  # The reader has enough of this sample. The others go on.
            pass
        except BaseException:
            self._untaken.clear()
            raise
        finally:
            self._untaken.pop(index, None)
            if not self._untaken:
                self.close()

    def close(self) -> None:
        """Hang up, which frees the slots."""
        self._untaken.clear()
        self._answer.close()

    def _next(self, index: int) -> Chunk | Countdown | None:
        while not self._untaken[index]:
            chunk = next(self._chunks, None)
            if not isinstance(chunk, Chunk):
                return chunk
            if chunk.index in self._untaken:
                self._untaken[chunk.index].append(
                    chunk.with_nothing_read() if chunk.index else chunk
                )
        return self._untaken[index].popleft()
