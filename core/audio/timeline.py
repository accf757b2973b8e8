"""The player's clock: where on it each decoded frame belongs, and what was lost on the way."""

_LONGEST_OVERLAP_SECONDS = 0.3  # a longer step back is the start of a file that was joined on
_LONGEST_GAP_SECONDS = 3600.0  # and so is a longer step forward


class Timeline:
    """Follows one sound track. Timestamps that are out by no more than `slack` seconds are on time."""

    def __init__(self, slack: float) -> None:
        self._slack = slack
        self.seconds = 0.0
        """Played so far, with the gaps."""
        self.faults: list[float] = []
        """When the first few faults came."""
        self._origin = self._lost = self._skipped = 0.0

    def continue_from(self, timestamp: float) -> None:
        """Take this timestamp for the present time."""
        self._origin = timestamp - self.seconds

    def place(self, seconds: float, timestamp: float | None, following: float | None) -> float | None:
        """The silence that goes before a frame of `seconds`; None if its time has been played already.

        If the `following` frame is on time, a jump in this one's timestamp is damage and not a gap.
        """
        due, gap = self._origin + self.seconds, self._skipped
        on_time = following is not None and abs(following - seconds - due) <= self._slack
        if timestamp is not None and abs(jump := timestamp - due) > self._slack and not on_time:
            if -_LONGEST_OVERLAP_SECONDS < jump < 0:
                return None
            if 0 < jump < _LONGEST_GAP_SECONDS:
                gap = jump
                if self.seconds:  # a late start loses nothing
                    self.lose(gap)
            else:
                self.continue_from(timestamp)
        self.seconds, self._skipped = self.seconds + gap + seconds, 0.0
        return gap

    def skip(self, seconds: float) -> None:
        """Pass over a damaged packet, and keep its `seconds` on the clock."""
        self._skipped += seconds
        self.lose(seconds)

    def lose(self, seconds: float) -> None:
        """Note a fault at the present time."""
        self._lost += seconds
        if len(self.faults) < 4 and not (self.faults and self.seconds - self.faults[-1] < 1):
            self.faults.append(self.seconds)

    def losses(self) -> str:
        times = ", ".join(f"{time:.1f} s" for time in self.faults[:3]) + (" and later" if self.faults[3:] else "")
        amount = f", about {self._lost:.1f} s in all" if self._lost >= 0.1 else ""
        return f"damaged or missing audio was skipped at {times}{amount}"
