import torch

from tougda_fast.backends.philox import random_words


def test_the_stream_starts_with_the_published_philox_answer_for_a_zero_key():
    assert random_words(torch.tensor([0]), 4).tolist() == [
        0x6627E8D5,
        0xE169C58D,
        0xBC57AC4C,
        0x9B00DBD8,
    ]
