"""Processor time, which other work on the machine disturbs less than the clock's."""

import time


def timed(function, *arguments, **options):
    """The function's result, and the seconds that it took."""
    began = time.process_time()
    return function(*arguments, **options), time.process_time() - began
