"""What a fit shows of itself while it runs, and how many threads it takes."""

import pytest
import torch

from mechsparse import progress
from mechsparse.runtime import seeded


def test_a_long_job_reports_on_the_open_bar_and_on_no_other():
    with progress.bar("fit", 10, 3, shown=True) as bar:
        said = [bar.postfix for _ in progress.counted("ab", "search")]
    assert said == ["search 0/2", "search 1/2"] and bar.n == 3
    assert list(progress.counted("ab", "refit")) == ["a", "b"] and bar.postfix == "search 1/2"


@pytest.mark.parametrize(("large", "threads"), [(False, 1), (True, 2)])
def test_only_a_large_job_keeps_the_callers_threads(large, threads):
    with seeded(0, torch.device("cpu")):
        torch.set_num_threads(2)
        with seeded(0, torch.device("cpu"), large):
            assert torch.get_num_threads() == threads
        assert torch.get_num_threads() == 2
