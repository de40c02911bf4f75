"""What the page is told when its request cannot be met."""


class Refusal(Exception):
    """A message for the person, and the name of the problem, by which the page knows what to offer next."""

    def __init__(self, message: str, problem: str = "invalid") -> None:
        super().__init__(message)
        self.problem = problem
