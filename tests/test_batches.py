"""The training stream: what it holds, and that it can be entered anywhere."""

import re
from collections import Counter
from itertools import islice

import numpy as np
import pytest
from helpers import group
from scipy.stats import chisquare

from lengthgen.evaluation.test_sets import draw_test_examples
from lengthgen.study import load_study
from lengthgen.tasks import FAMILIES
from lengthgen.tasks.vocabulary import decode
from lengthgen.training.batches import batches


def tagged_prompts(members, size, count):
    for sequences in islice(batches(members, size, 0), count):
        for row in sequences.tokens:
            place, prompt = re.fullmatch(r"<bos><tag(\d)>(.+)<tag\1>.+<eos>", decode(row)).groups()
            yield int(place), prompt


def length_of(task, prompt):
    if FAMILIES[task] == "mazes":
        return prompt.count(":")
    return max(map(len, re.findall(r"\w+", prompt.split("*")[0])))


@pytest.mark.parametrize("scale", ["laptop", "paper"])
def test_every_task_reaches_its_limit_and_never_passes_it(study_folder, scale):
    experiments = load_study({"scale": scale}).experiments.values()
    for members in {experiment.group for experiment in experiments if not experiment.label}:
        longest = Counter()
        for place, prompt in tagged_prompts(members, 1024, 1):
            longest[place] = max(longest[place], length_of(members[place].task.name, prompt))
        assert longest == {place: member.limit for place, member in enumerate(members)}


def test_tasks_and_then_lengths_are_uniform():
    prompts = tagged_prompts(group(copy=2, reverse=4), 64, 64)
    drawn = Counter((place, len(prompt) - 1) for place, prompt in prompts)
    expected = [4096 / 2 / (2, 4)[place] for place, _ in drawn]
    assert len(drawn) == 6 and chisquare(list(drawn.values()), expected).pvalue > 0.01


@pytest.mark.parametrize("size", [1, 700, 3000])
def test_a_batch_depends_on_its_index_alone(size):
    members = group(reverse_add=5, dfs_trace=9)
    stream = list(islice(batches(members, size, 0), 6))
    for start, expected in enumerate(stream):
        assert np.array_equal(next(batches(members, size, 0, start)).tokens, expected.tokens)
    assert len({sequences.tokens.tobytes() for sequences in stream}) == 6


def test_test_examples_are_not_training_examples():
    members = group(copy=8)
    trained = {prompt for _, prompt in tagged_prompts(members, 2048, 10)}
    assert not trained & {
        prompt for prompt, _ in draw_test_examples(members[0].task, 8, 512).texts()
    }
